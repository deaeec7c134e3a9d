"""Finding the columns that others fix."""
