"""Statistics that need no model: splits, detection metrics, confidence intervals and drift."""
