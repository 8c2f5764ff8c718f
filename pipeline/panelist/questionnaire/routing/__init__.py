"""A flow as it runs: each respondent's draws, pages and piped words."""
