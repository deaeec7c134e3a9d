"""The defaults, the papers' settings, and the order in which they apply."""

from collections.abc import Mapping
from typing import Any

from fondue_tf.errors import check_choice

MAX_SAMPLES = 10_000
THRESHOLD = 0.2

_LENGTHS = {"steps", "epochs", "max_steps"}  # Each replaces the others.
_MODEL = {"architecture": "auto", "covariance": "diagonal", "likelihood": "auto", "beta": 1.0}
_TRAINING = {"batch_size": 64, "learning_rate": 1e-3, "adam_epsilon": 1e-7, "seed": 0}
_ESTIMATOR = {
    "estimator": "mle",
    "k": 20,
    "average": "inverse",
    "correction": 1,
    "anchor_fraction": 1.0,
    "repeats": 1,
    "max_samples": MAX_SAMPLES,
    "seed": 0,
}
_SEARCH = {"method": "single", "threshold": THRESHOLD, "truncate_dimension": False}

DEFAULTS: dict[str, dict[str, Any]] = {
    "dimension": _ESTIMATOR,
    "evaluate": {"repeats": 5, "importance_samples": 100, "proposal": "posterior"},
    "sample": {"count": 64},
    "train": {**_MODEL, **_TRAINING, "latent_dim": 10, "steps": 10_000},
    "search": {**_MODEL, **_TRAINING, **_ESTIMATOR, **_SEARCH, "max_steps": 32_000},
}

# FONDUE's Tables 2, 3 and 5. Its numbers come from a divisor of k − 2, not equation 4's k − 1.
_FONDUE_TRAINING = {
    "architecture": "conv",
    "likelihood": "bernoulli",
    "beta": 1.0,
    "batch_size": 64,
    "learning_rate": 1e-4,
    "adam_epsilon": 1e-8,
}
_FONDUE_MLE = {"k": 20, "average": "inverse", "correction": 2, "anchor_fraction": 0.8, "repeats": 5}
_FONDUE_SEARCH = {"method": "fondue", "truncate_dimension": True, "epochs": 1}

# The RP paper's section 4. It gives no length of training, so the epochs are our choice.
_RP_TRAINING = {
    "architecture": "rp_conv",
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
        "train": {**_RP_TRAINING, "covariance": "rp", "epochs": 100},
        "search": _RP_TRAINING,
    },
}


def resolve(
    command: str, given: Mapping[str, Any], inherited: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Every setting of a command: defaults, under a preset, a run folder's, and those given.

    >>> settings = resolve("search", {"preset": "fondue_paper", "steps": 500})
    >>> settings["learning_rate"], settings["steps"], "epochs" in settings
    (0.0001, 500, False)
    """
    preset = given.get("preset", (inherited or {}).get("preset"))
    if preset is not None:
        check_choice("preset", preset, PRESETS)
    settings = dict(DEFAULTS[command])
    for layer in (PRESETS[preset][command] if preset else {}, inherited or {}, given):
        if _LENGTHS & set(layer):
            settings = {name: value for name, value in settings.items() if name not in _LENGTHS}
        settings.update(layer)
    return settings
