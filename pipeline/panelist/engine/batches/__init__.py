"""Calls through a provider's batches."""
