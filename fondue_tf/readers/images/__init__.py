"""Images: decoding files, reading folders, and bringing pixels to one size."""
