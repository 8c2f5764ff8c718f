"""Network models and exploratory graph analysis."""
