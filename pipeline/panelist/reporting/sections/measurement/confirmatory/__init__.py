"""The sections that rest on a confirmatory factor model."""
