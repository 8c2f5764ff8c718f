"""From a scale's wording to its alpha, its keys or another outcome: models and their training."""
