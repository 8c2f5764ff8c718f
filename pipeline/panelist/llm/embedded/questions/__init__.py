"""Putting questions to the model, and drawing its answers."""
