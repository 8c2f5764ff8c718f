"""Tasks to journalled calls, with pace, budget and retries."""
