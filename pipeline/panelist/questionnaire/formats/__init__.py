"""Turning a model's text into answers."""
