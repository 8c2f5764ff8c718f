"""The item lab: write, adapt, code and check questionnaire items."""
