"""Flow files to a ``Dataset``."""
