"""What the scripts for the random-projection paper's tables and figures share."""
