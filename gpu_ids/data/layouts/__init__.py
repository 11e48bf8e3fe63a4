"""What is known about each public layout of flow files."""
