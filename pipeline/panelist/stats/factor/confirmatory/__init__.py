"""Confirmatory factor analysis, in one group or several.

`fit.fit_cfa` fits one sample and `comparison.invariance.invariance` compares several. Both take
each factor's columns, or any `model.specification.Specification`.
"""
