"""Where units of work run, and how they are timed: here, in a second process, or on Dask."""
