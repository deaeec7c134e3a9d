"""The random-projection paper's Figure 3: the test loss on Flowers-102, by latent size."""

from experiments.lab import runner
from experiments.rp_paper import losses

EXPERIMENT = losses.figure(3, "flowers102")

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
