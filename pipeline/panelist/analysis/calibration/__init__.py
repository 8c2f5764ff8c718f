"""Correcting synthetic answers by humans' answers to other questions."""
