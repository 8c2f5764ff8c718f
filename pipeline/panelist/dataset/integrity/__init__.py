"""Which files are a dataset's own, and whether they are whole."""
