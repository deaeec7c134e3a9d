"""The parts of `experiments.benchmark`. Each is a program that takes the number of rounds."""
