"""The functions of the Python interface, which ``gpu_ids`` offers by name."""
