"""Whether a search's answer can be trusted, and what to try when it can't."""

from collections.abc import Sequence

from fondue_tf.dimension.usage import INFORMATIVE_KL
from fondue_tf.records import Trial
from fondue_tf.training.fitting import DIVERGED_ADVICE

# A model that carries nothing after fewer steps than this may only have started.
_FEW_STEPS = 500


def verdict(answer: Trial | None, trials: Sequence[Trial], max_dim: int) -> tuple[str, str | None]:
    """The status of a search, and its advice. `answer` is the largest size that passed."""
    last = trials[-1]
    if last.gap is None:
        return "diverged", DIVERGED_ADVICE
    judged = answer or last
    empty = judged.informative_dim == 0
    cause = (
        f"No latent carries more than {INFORMATIVE_KL} nat at size {judged.latent_dim}"
        if empty
        else "No size passed, not even 1"
    )
    if (empty or answer is None) and 0 < judged.train_steps < _FEW_STEPS:
        return "undertrained", (
            f"{cause}, after only {judged.train_steps} steps. Train for longer: --steps=3000."
        )
    if empty or answer is None:
        return "collapsed", (
            f"{cause}: the model ignores its input. Lower --beta, or for a table --noise_scale; "
            "or train for longer."
        )
    if answer.latent_dim == max_dim:
        return "at_max_dim", (
            f"The largest size allowed, {max_dim}, passed, so the answer may lie beyond. Raise "
            "--max_dim; if it is already far above the data's dimension, train for longer."
        )
    return "ok", None
