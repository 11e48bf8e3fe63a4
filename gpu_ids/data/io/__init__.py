"""Turn files and streams into batches of raw cells."""
