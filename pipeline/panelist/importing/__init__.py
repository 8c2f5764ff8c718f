"""Other people's files as datasets."""
