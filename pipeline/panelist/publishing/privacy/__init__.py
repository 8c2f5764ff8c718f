"""What stays out of a release."""
