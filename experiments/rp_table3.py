"""The random-projection paper's Table 3: the test loss on CIFAR-10."""

from experiments.lab import runner
from experiments.rp_paper import losses

EXPERIMENT = losses.table(3, "cifar10")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
