"""Tests, and the models behind them."""
