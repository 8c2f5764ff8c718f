"""Predicting what no human was asked, from personas and from what humans were asked."""
