"""Splits, metrics, intervals and the verdict."""
