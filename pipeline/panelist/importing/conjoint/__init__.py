"""People's conjoint data, long or wide, as answers with the profiles that they were shown."""
