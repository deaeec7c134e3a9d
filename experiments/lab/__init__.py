"""What the experiments share: flags, scales, data, runs that resume, and writing."""
