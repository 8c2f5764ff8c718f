"""A question as items, with its options and codes."""
