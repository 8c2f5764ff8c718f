"""What it takes for a text to commit to one answer, in any reply format."""
