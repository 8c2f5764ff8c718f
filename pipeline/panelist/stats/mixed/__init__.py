"""Variance components of crossed and nested random effects."""
