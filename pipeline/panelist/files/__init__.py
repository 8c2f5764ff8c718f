"""Bytes to text, tables and YAML, and back."""
