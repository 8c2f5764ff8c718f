"""The answers to single items, by their type."""
