"""Items screened by their wording."""
