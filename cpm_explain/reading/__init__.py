"""Reading a table from a file as people really save it."""
