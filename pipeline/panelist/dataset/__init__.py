"""Keeping and reading datasets."""
