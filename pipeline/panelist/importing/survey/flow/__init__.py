"""What an instrument's flow says of a table: who was shown what, and what was drawn."""
