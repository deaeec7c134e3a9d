"""From the files of tables, and from DataFrames, to grids of cells."""
