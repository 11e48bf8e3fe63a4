"""Runs, told to people. Reads stored results only."""
