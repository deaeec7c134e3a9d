"""Scripts that reproduce the papers and measure the speed."""
