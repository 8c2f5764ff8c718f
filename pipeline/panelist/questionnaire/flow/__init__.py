"""Survey flow as it is written: its steps, what they refer to, and the draws that they record."""
