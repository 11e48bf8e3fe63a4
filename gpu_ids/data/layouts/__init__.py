"""What is known about the public layouts of flow files.

A *layout* is the set of columns that one data set or sensor writes, such as NSL-KDD's or Zeek's.
The code and ``run.json`` also call it a *dialect*.
"""
