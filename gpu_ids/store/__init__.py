"""The folder that stores a run: its files, its journal and the migration of old folders."""
