"""What a method found at one length of training, and whether that can be trusted."""

from typing import NamedTuple

from fondue_tf.dimension.latent_statistics import INFORMATIVE_KL
from fondue_tf.prose.advice import FAIR_CHANCE, advice
from fondue_tf.records import Fit, Trial
from fondue_tf.records.settings import Settings

# A model that made more of its gain than this in the second half of its training is on its way.
_STILL_LEARNING = 1 / 3


class Outcome(NamedTuple):
    """A method's finding.

    Attributes:
        answer: The size it arrived at, or None.
        trials: Each size examined, in order. The last has no gap if its model diverged.
        at_limit: Whether the answer may lie beyond the sizes that were allowed.
        fit: The model behind the answer, unless the models are the user's own.
        doubt: Why the method can't answer although its model has learned, if that is so.
    """

    answer: int | None
    trials: tuple[Trial, ...]
    at_limit: bool = False
    fit: Fit | None = None
    doubt: str | None = None

    @property
    def diverged(self) -> bool:
        return self.trials[-1].gap is None


def has_learned(fit: Fit) -> bool:
    """Return whether a model uses a latent, and has done most of its learning."""
    return bool(fit.informative_dim) and fit.late_share <= _STILL_LEARNING


def verdict(found: Outcome, settings: Settings | None, unsettled: bool) -> tuple[str, str | None]:
    """Return the status of a search, and its advice.

    Args:
        found: What the method found.
        settings: Those of the search, or None where the models are the user's own.
        unsettled: Whether the answer was still moving when the steps ran out.
    """
    status, cause = _status(found, settings, unsettled)
    if status == "at_max_dim" and found.fit and not settings:
        return status, f"{cause} Train a model with twice the latents, and diagnose that."
    return status, advice(status, cause, settings or Settings("search"))


def _contradicts(fit: Fit, answer: int) -> bool:
    """Return whether an answer leaves out most of what the latents in use carry."""
    in_use = sorted(fit.latent_kl, reverse=True)[: fit.informative_dim]
    return sum(in_use[answer:]) > sum(in_use[:answer])


def _status(found: Outcome, settings: Settings | None, unsettled: bool) -> tuple[str, str]:
    fit = found.fit
    if found.diverged:
        return "diverged", ""
    if fit and fit.informative_dim == 0:
        cause = f"No latent carries more than {INFORMATIVE_KL} nat"
        if settings and fit.train_steps * settings.training.learning_rate < FAIR_CHANCE:
            return "undertrained", f"{cause} after {fit.train_steps:,} steps."
        return "collapsed", f"{cause}: the model ignores its input."
    if fit and not has_learned(fit):
        state = "is still learning fast" if (fit.gain or 0) > 0 else "is no better than a guess"
        return "undertrained", f"After {fit.train_steps:,} steps the model {state}."
    if fit and fit.held_out_gain is not None and fit.held_out_gain <= 0:
        return "collapsed", "On held-out rows, the model is no better than guessing the mean."
    if fit and unsettled:
        return "undertrained", f"The answer had not settled after {fit.train_steps:,} steps."
    if found.doubt:
        return "inconclusive", found.doubt
    is_papers = settings and settings.general.preset
    if fit and not is_papers and _contradicts(fit, answer := found.answer or 0):
        return "inconclusive", (
            f"The answer would be {answer}, but the model uses {fit.informative_dim} "
            "latents, and the others carry more information than those."
        )
    if found.answer is None:
        return "collapsed", "No size passed, not even 1: the model ignores its input."
    if found.at_limit:
        cause = f"The search reached its largest size, {found.answer}"
        return "at_max_dim", f"{cause}, so the answer may lie beyond."
    return "ok", ""
