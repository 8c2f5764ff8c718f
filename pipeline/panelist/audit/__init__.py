"""The validity protocol."""
