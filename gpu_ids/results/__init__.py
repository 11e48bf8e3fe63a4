"""A run: its facts, its summary, its recommendation, and the folder that stores it."""
