"""What refers to earlier answers and fields: logic and piped text."""
