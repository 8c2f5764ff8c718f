"""Datasets in and out: import, download, merge and release."""
