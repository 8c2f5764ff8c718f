"""Factor models and reliability."""
