"""The random-projection paper's Table 4: the test loss on Flowers-102."""

from experiments.lab import runner
from experiments.rp_paper import losses

EXPERIMENT = losses.table(4, "flowers102")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
