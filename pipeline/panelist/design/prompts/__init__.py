"""What each respondent is shown."""
