"""Limits that a config is checked against. They stand apart so that the check need not load NumPy and OpenCV."""

MOST_UNSEEN_FACES = 10_000
