"""What scores go with, and how far they generalize."""
