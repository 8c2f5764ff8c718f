"""Weights, and estimates from a weighted sample."""
