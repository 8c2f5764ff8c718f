"""Coding open answers: the codebook, the models that apply it, and how far coders agree."""
