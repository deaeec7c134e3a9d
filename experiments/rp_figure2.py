"""The random-projection paper's Figure 2: the test loss on CIFAR-10, by latent size."""

from experiments.lab import runner
from experiments.rp_paper import losses

EXPERIMENT = losses.figure(2, "cifar10")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
