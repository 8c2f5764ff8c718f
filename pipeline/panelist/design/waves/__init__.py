"""Waves: the same respondents answer again, after an event."""
