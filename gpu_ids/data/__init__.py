"""Read flow files into a ``Dataset``.

``io`` parses files into batches of raw cells, ``layouts`` recognises the public data sets,
``labels`` and ``columns`` interpret the cells, and ``loading`` joins it all together.

Two terms recur. A *cell* is one value of a table, as the file wrote it. A column's *key* is its
name in a normal form (``names.column_key``), by which columns are matched across files.
"""
