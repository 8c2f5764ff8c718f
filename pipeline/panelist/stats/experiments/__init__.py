"""Factorial models, the shrinkage of predicted effects, and power."""
