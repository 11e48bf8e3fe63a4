"""From a table to what a model sees: cleaning, encoding, and the detector that joins them."""
