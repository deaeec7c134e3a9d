"""Sets how much of a paper is reproduced. The scale `paper` is everything as published."""

from collections.abc import Mapping
from dataclasses import dataclass, field

FONDUE_DATASETS = ("symsol", "dsprites", "celeba")
RP_DATASETS = ("mnist", "cifar10", "flowers102")
EMBEDDED = "sprites"
STAND_IN = "solids"  # for symsol, in the tables whose --datasets names it

# The steps of an epoch on the papers' own data. Ours may have fewer images, as a subset does, or
# more, as our Symsol may, and trains for just as long. FONDUE has batches of 64 from nine tenths.
EPOCH_STEPS = {"symsol": 1_587, STAND_IN: 1_587, "dsprites": 10_368, "celeba": 2_850, EMBEDDED: 200}
_RP_EPOCH_STEPS = {"mnist": 600, "cifar10": 500, "flowers102": 62}  # batches of 100
_RP_EPOCHS = 100

_SIZES = (3, 6, 8, 10, 12, 18, 24, 32)
_RP_SIZES = {
    "mnist": (10, 30, 50, 70, 100),
    "cifar10": (10, 50, 70, 100),
    "flowers102": (50, 100, 150),
}


@dataclass(frozen=True)
class Scale:
    """The settings that a scale changes. The defaults are the papers'.

    Attributes:
        summary: The reduction in words, for the caption of each table and figure.
        search_steps: The most steps for a model of a search, or None for its published epochs.
        train_steps: Those of a model in FONDUE's figures.
        samples: The rows on which a search or Figure 1 estimates dimensions.
        layer_samples: Those on which a model's layers are measured.
        rp_steps: The steps of an RP model, or None for the preset's 100 epochs of the whole set.
        likelihood: The test rows, and the importance samples of each, for a log-likelihood.
        timing: How many timings are taken, and the batches in each.
        hidden_units: The width of every model's dense layers, in place of the paper's.
        learning_rate: Likewise.
    """

    name: str
    summary: str
    seeds: int = 5
    search_steps: int | None = None
    max_dim: int = 1_024
    train_steps: int = 300_000
    sizes: Mapping[str, tuple[int, ...]] = field(
        default_factory=lambda: {
            "symsol": _SIZES,
            STAND_IN: _SIZES,
            "dsprites": _SIZES,
            "celeba": (*_SIZES, 42, 52, 62, 100, 150, 200),
        }
    )
    samples: int = 10_000
    layer_samples: int = 10_000
    rp_steps: int | None = None
    rp_sizes: Mapping[str, tuple[int, ...]] = field(default_factory=lambda: _RP_SIZES)
    ranks: tuple[float, ...] = (0.1, 0.3, 0.5, 0.7, 1.0)
    likelihood: tuple[int, int] = (1_000, 1_000)
    timing: tuple[int, int] = (10, 100)
    hidden_units: int | None = None
    learning_rate: float | None = None

    def steps_for(self, dataset: str, epochs: int) -> int:
        """Return the steps of a search's model that the paper trains for so many epochs."""
        steps = epochs * EPOCH_STEPS[dataset]
        return min(steps, self.search_steps or steps)

    def rp_steps_for(self, dataset: str) -> int:
        """Return the steps of a model of the random-projection paper."""
        return self.rp_steps or _RP_EPOCHS * _RP_EPOCH_STEPS[dataset]


SCALES = {
    "paper": Scale("paper", "the published settings"),
    "cpu": Scale(
        "cpu",
        "one seed, fewer sizes and ranks, 3,000 steps a model, or up to 10,368 in a search",
        seeds=1,
        search_steps=10_368,
        train_steps=3_000,
        sizes=dict.fromkeys(("symsol", STAND_IN, "dsprites"), (3, 6, 10, 18))
        | {"celeba": (10, 24, 52, 100)},
        layer_samples=2_000,
        rp_steps=3_000,
        rp_sizes={"mnist": (10, 50), "cifar10": (10, 50), "flowers102": (50, 100)},
        ranks=(0.1,),
        likelihood=(200, 500),
        timing=(3, 20),
    ),
    "smoke": Scale(
        "smoke",
        "a check of the code, with one seed, 64 hidden units and up to 600 steps at 0.002",
        seeds=1,
        search_steps=600,
        max_dim=12,
        train_steps=100,
        sizes=dict.fromkeys((*FONDUE_DATASETS, STAND_IN, EMBEDDED), (3, 10)),
        samples=1_000,
        layer_samples=200,
        rp_steps=20,
        rp_sizes=dict.fromkeys((*RP_DATASETS, EMBEDDED), (10,)),
        ranks=(0.1,),
        likelihood=(50, 20),
        timing=(2, 2),
        hidden_units=64,
        learning_rate=2e-3,
    ),
}
