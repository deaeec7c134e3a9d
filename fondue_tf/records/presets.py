"""The settings of the two papers, for each command."""

from typing import Any

_AS_GIVEN = {"groups": "none", "time": "none", "stretch": False}

# FONDUE's Tables 2, 3 and 5, as in the authors' code, from which its numbers come. That has two
# kernels of 2×2 where Table 3 has 4×4, and a divisor of k − 2 where equation 4 has k − 1. Its
# search also shares one Adam, without which CelebA's answer is 4 above the published one.
_FONDUE_TRAINING = {
    **_AS_GIVEN,
    "architecture": "conv_2x2",
    "likelihood": "bernoulli",
    "beta": 1.0,
    "batch_size": 64,
    "learning_rate": 1e-4,
    "adam_epsilon": 1e-8,
}
_FONDUE_MLE = {"k": 20, "average": "inverse", "correction": 2, "anchor_fraction": 0.8, "repeats": 5}
_FONDUE_SEARCH = {"method": "fondue", "truncate_dimension": True, "shared_adam": True, "epochs": 1}

# The RP paper's section 4. It gives no length of training, so the epochs are our choice. It has
# no search, and its free triangle trains too poorly for one.
_RP_TRAINING = {
    **_AS_GIVEN,
    "architecture": "rp_conv",
    "triangle": "plain",
    "likelihood": "bernoulli",
    "beta": 1.0,
    "batch_size": 100,
    "learning_rate": 3e-5,
    "adam_epsilon": 1e-8,
    "weight_decay": 1e-6,
}

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "fondue_paper": {
        "dimension": _FONDUE_MLE,
        "train": {**_FONDUE_TRAINING, "steps": 300_000},
        "search": {**_FONDUE_TRAINING, **_FONDUE_MLE, **_FONDUE_SEARCH},
    },
    "rp_paper": {
        "dimension": {},
        "train": {**_RP_TRAINING, "covariance": "rp", "triangle": "free", "epochs": 100},
        "search": _RP_TRAINING,
    },
}
