"""Parity, the sanitizers, tuning and speed on a real card: ``make gpu-check``."""
