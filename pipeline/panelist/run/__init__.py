"""Scheduling, pacing, budget and retries."""
