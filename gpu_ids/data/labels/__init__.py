"""Find a table's label, and sort its values into benign flows and attacks."""
