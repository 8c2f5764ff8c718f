"""Confirmatory factor analysis: correlated factors, each item on one, in one group or several.

`fit.confirm` fits one sample and `invariance.invariance` compares several.
"""
