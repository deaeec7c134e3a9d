"""The random-projection paper's Table 2: the test loss on MNIST."""

from experiments.lab import runner
from experiments.rp_paper import losses

EXPERIMENT = losses.table(2, "mnist")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
