"""Read tables and join them into one ``Dataset``.

``load.read_all`` is the entry point. A ``Reader`` reads each table into a ``FileTable``. Then
``features`` joins the tables' columns, and ``classes`` decides each row's class.
"""
