"""Finding the rows of a table that aren't independent: copies, groups and neighbours in time."""
