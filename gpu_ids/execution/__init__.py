"""Where a study's units of work run, and how they are timed.

They run in the calling process or its executor (``workers``), in a second process (``isolated``),
or on a Dask cluster (``cluster``).
"""
