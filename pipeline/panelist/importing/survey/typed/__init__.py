"""Items of every type in a table: their columns, and what the cells hold."""
