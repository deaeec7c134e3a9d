"""From files and objects to grids of cells and to arrays."""
