"""Single-cell data: AnnData, Cell Ranger's output and Matrix Market files."""
