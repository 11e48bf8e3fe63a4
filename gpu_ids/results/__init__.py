"""What a study produces: the ``Run``, with its facts, tables and recommendation."""
