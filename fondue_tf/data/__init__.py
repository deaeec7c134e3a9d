"""Data in memory: a `Dataset`, a table's cells, and the `TableSpec` that says how to read those."""
