"""From what cells and value labels hold to the codes of a scale."""
