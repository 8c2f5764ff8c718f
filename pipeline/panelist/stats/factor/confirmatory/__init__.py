"""Confirmatory factor analysis: correlated factors, each item on one, in one group or several.

`fit.fit_cfa` fits one sample and `invariance.invariance` compares several.
"""
