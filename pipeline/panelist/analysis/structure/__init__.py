"""Dimensions, factors and reliability."""
