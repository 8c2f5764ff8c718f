"""Survey flow: which items a respondent is shown, in what order, and in what words."""
