"""The random-projection paper's Table 5: the terms of the loss on Flowers-102."""

from experiments.lab import runner
from experiments.rp_paper import losses

EXPERIMENT = losses.table(5, "flowers102", losses.TERMS)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
