"""The random-projection paper's Figure 6: the time of a step on CIFAR-10."""

from experiments.lab import runner
from experiments.rp_paper import timings

EXPERIMENT = timings.figure(6, "cifar10")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
