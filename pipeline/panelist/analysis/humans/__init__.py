"""Synthetic answers beside people's."""
