"""Experiments: effects, what they mean for people, and the sample to test them on."""
