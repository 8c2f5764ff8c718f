"""A factor model before it meets answers: what it says, its parameters, and which are free."""
