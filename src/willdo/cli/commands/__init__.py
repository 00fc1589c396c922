"""`NAME.py` here is `willdo NAME`: its `command` is run, and its docstring's first line is listed in help."""
