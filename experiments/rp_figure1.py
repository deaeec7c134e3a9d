"""The random-projection paper's Figure 1: the test loss on MNIST, by latent size."""

from experiments.lab import runner
from experiments.rp_paper import losses

EXPERIMENT = losses.figure(1, "mnist")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
