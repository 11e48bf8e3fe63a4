"""Make a lite model from one configuration of a run."""
