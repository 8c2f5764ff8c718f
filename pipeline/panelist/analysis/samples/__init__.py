"""The rows that an analysis works on."""
