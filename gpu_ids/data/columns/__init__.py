"""Convert columns to values, and tell features from identifiers and clocks."""
