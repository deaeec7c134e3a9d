"""Tables: from files as people save them, and DataFrames, to columns of numbers."""
