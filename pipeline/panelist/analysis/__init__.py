"""From a dataset and a question to a result."""
