"""Correlations of items."""
