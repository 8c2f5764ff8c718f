"""A table of answers, as researchers save them."""
