"""Release, verify and merge."""
