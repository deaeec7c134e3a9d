"""The parts of `experiments.benchmark`. They use only the public names of fondue_tf."""
