"""The sections that test synthetic answers on humans' answers, question by question."""
