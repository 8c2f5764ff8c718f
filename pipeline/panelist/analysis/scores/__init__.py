"""What subscales' scores go with, and how far they generalize."""
