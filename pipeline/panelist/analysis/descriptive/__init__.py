"""Totals, and how they differ between groups."""
