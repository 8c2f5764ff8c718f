"""A dataset in other programs' formats."""
