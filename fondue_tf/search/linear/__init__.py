"""The linear model that counts a table's factors wherever it is enough. It needs only NumPy."""
