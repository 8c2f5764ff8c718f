"""The sections on reliability, structure and item response models."""
