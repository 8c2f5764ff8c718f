"""Shares of a population, beside published results and real people."""
