"""Confidence intervals and bounds."""
