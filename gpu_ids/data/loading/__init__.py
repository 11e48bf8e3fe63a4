"""Read tables and join them into one ``Dataset``."""
