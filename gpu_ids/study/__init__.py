"""A study from its flows to its run: folds, the plan, units of work and the one runner."""
