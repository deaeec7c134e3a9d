"""The random-projection paper's Figure 5: the time of a step on MNIST."""

from experiments.lab import runner
from experiments.rp_paper import timings

EXPERIMENT = timings.figure(5, "mnist")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
