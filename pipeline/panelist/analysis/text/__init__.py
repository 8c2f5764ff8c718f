"""The words of the explanations."""
