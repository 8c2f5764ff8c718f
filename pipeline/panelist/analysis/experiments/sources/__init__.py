"""From a dataset or a table to the rows of one outcome."""
