"""Everything that exists only to open formats 1 and 2. It turns them into today's objects."""
