"""Run a study: split, clean, select, encode, fit, predict, measure, store."""
