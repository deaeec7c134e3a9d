"""Whether a search's answer can be trusted, and what to try when it can't."""

from collections.abc import Mapping
from typing import Any

from fondue_tf.dimension.latent_statistics import INFORMATIVE_KL
from fondue_tf.records import Fit
from fondue_tf.records.results import DIVERGED_ADVICE
from fondue_tf.search.outcome import Outcome

# A model that made more of its gain than this in the second half of its training is on its way.
_STILL_LEARNING = 1 / 3
# Adam moves a weight by about the learning rate in a step. Until steps × rate reaches this, a
# model that carries nothing may only have started.
_FAIR_CHANCE = 0.25


def has_learned(fit: Fit) -> bool:
    """Whether a model uses a latent, and has done most of its learning."""
    return bool(fit.informative_dim) and fit.late_share <= _STILL_LEARNING


def verdict(found: Outcome, settings: Mapping[str, Any], unsettled: bool) -> tuple[str, str | None]:
    """The status of a search, and its advice.

    Args:
        found: What the method found.
        settings: Those of the search. They are empty where the models are the user's own.
        unsettled: Whether the answer was still moving when the steps ran out.
    """
    if found.diverged:
        return "diverged", DIVERGED_ADVICE
    fit = found.fit
    if fit and fit.informative_dim == 0:
        cause = f"No latent carries more than {INFORMATIVE_KL} nat"
        if settings and fit.train_steps * settings["learning_rate"] < _FAIR_CHANCE:
            return "undertrained", f"{cause} after {fit.train_steps:,} steps. {_longer(settings)}"
        return _collapsed(cause)
    if fit and not has_learned(fit):
        state = "is still learning fast" if (fit.gain or 0) > 0 else "is no better than a guess"
        cause = f"After {fit.train_steps:,} steps the model {state}."
        return "undertrained", f"{cause} {_longer(settings)}"
    if fit and unsettled:
        cause = f"The answer had not settled after {fit.train_steps:,} steps."
        return "undertrained", f"{cause} {_longer(settings)}"
    if found.answer is None and settings.get("method") == "variable_types":
        return "inconclusive", (
            "Latents are in use, but none is precise enough to count as active. Add --keep_mixed, "
            "or use --method=single."
        )
    if found.answer is None:
        return _collapsed("No size passed, not even 1")
    if found.at_limit:
        return "at_max_dim", (
            f"The search reached its largest size, {found.answer}, so the answer may lie beyond. "
            + _wider(settings, fit)
        )
    return "ok", None


def _collapsed(cause: str) -> tuple[str, str]:
    return "collapsed", (
        f"{cause}: the model ignores its input. Lower --beta, or for a table --noise_scale; or "
        "train for longer."
    )


def _longer(settings: Mapping[str, Any]) -> str:
    if "max_steps" in settings:
        return (
            f"Allow more, with --max_steps={4 * settings['max_steps']}, or raise --learning_rate."
        )
    if "preset" in settings:
        return "Train for longer: give at least four times as many, with --steps."
    return "Leave out --steps and --epochs, and the search trains until its answer settles."


def _wider(settings: Mapping[str, Any], fit: Fit | None) -> str:
    if "sizes" in settings:
        return "Add larger --sizes."
    if fit and not settings:
        return "Train a model with twice the latents, or for longer, and diagnose that."
    if settings.get("method") == "grid":
        return "Give larger --sizes, and raise --max_dim if they are beyond it."
    return "Raise --max_dim; if it is already far above the data's dimension, train for longer."
