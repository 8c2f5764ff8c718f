"""Simulations with a known truth. Each module with a list `CHECKS` adds rows to the table."""
