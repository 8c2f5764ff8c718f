"""Blocks and the survey flow as steps, and what must wait for a blank."""
