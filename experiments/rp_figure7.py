"""The random-projection paper's Figure 7: the time of a step on Flowers-102."""

from experiments.lab import runner
from experiments.rp_paper import timings

EXPERIMENT = timings.figure(7, "flowers102")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
