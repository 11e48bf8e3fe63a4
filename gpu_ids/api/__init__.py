"""The public Python interface. The package ``gpu_ids`` imports each name from here on first use."""
