"""Summaries of answers and texts."""
