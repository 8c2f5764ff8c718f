"""A study to tasks, and their replies to answers."""
