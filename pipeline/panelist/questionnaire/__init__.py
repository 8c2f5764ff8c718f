"""Instruments, their scoring, and the formats of replies."""
