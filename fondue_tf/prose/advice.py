"""The advice for each status: its text, and the settings to change in the next command."""

from typing import NamedTuple

from fondue_tf.records.limits import MAX_FULL_LATENTS, MAX_LATENTS
from fondue_tf.records.request import Request
from fondue_tf.records.settings import Settings, TrainingSettings

# The value of steps × learning rate below which a model that has learned nothing counts as
# undertrained, and not as collapsed. Adam moves a weight by about the learning rate in a step.
FAIR_CHANCE = 0.25


class Remedy(NamedTuple):
    """Advice in words, and the changes of settings that carry it out, or None if no flag helps."""

    text: str
    changes: Request | None = None


def remedy(status: str, settings: Settings) -> Remedy:
    """Return what to try after a run with these settings has ended with this status."""
    return _REMEDIES[status](settings)


def advice(status: str, cause: str, settings: Settings) -> str | None:
    """Return a result's `advice`: the cause of its status, and then what to try."""
    return None if status == "ok" else f"{cause.strip()} {remedy(status, settings).text}".strip()


def _diverged(settings: Settings) -> Remedy:
    return Remedy(
        "The loss stopped being a number. Try a tenth of the --learning_rate; for a table, also "
        "check for extreme values, and keep --scale=standard.",
        Request(learning_rate=settings.training.learning_rate / 10),
    )


def _collapsed(settings: Settings) -> Remedy:
    text = "Lower --beta, or for a table --noise_scale; or train for longer."
    model = settings.model
    if model.noise_scale and model.beta <= 1:
        return Remedy(text, Request(noise_scale=model.noise_scale / 4))
    return Remedy(text, Request(beta=min(model.beta / 4, 1)))


def _undertrained(settings: Settings) -> Remedy:
    if limit := settings.training.max_steps:
        text = f"Allow more, with --max_steps={4 * limit}, or raise --learning_rate."
    elif settings.general.preset:
        text = "Train for longer: give at least four times as many, with --steps."
    else:
        text = "Leave out --steps and --epochs, and it trains for as long as that helps."
    return Remedy(text, Request(max_steps=max(4 * (limit or 0), TrainingSettings.max_steps or 0)))


def _inconclusive(settings: Settings) -> Remedy:
    if settings.search.method == "prune":
        return Remedy("Only more rows can tell.")
    if settings.search.method == "variable_types" and not settings.search.keep_mixed:
        return Remedy("Add --keep_mixed, or use --method=single.", Request(keep_mixed=True))
    return Remedy("Use --method=prune, which goes by the held-out loss and not by neighbours.")


def _no_structure(settings: Settings) -> Remedy:
    return Remedy(
        "A VAE has nothing to compress here. If you expected factors, check that each row is one "
        "sample and that the right columns were read; weak factors need more rows."
    )


def _at_max_dim(settings: Settings) -> Remedy:
    sizes, max_dim = settings.search.sizes, settings.search.max_dim or MAX_LATENTS
    largest = MAX_FULL_LATENTS if settings.model.covariance == "full" else MAX_LATENTS
    if max(sizes or [max_dim]) >= largest:
        return Remedy("With this covariance, --max_dim can go no higher. Try training for longer.")
    if sizes:
        wider = min(2 * max(sizes), largest)
        changes = Request(sizes=[*sizes, wider], max_dim=max(max_dim, wider))
        return Remedy("Add larger --sizes, and raise --max_dim if they are beyond it.", changes)
    return Remedy(
        "Raise --max_dim, or for a grid give larger --sizes. If the size is already far above "
        "the data's dimension, train for longer.",
        Request(max_dim=min(4 * max_dim, largest)),
    )


_REMEDIES = {
    "at_max_dim": _at_max_dim,
    "collapsed": _collapsed,
    "diverged": _diverged,
    "inconclusive": _inconclusive,
    "no_structure": _no_structure,
    "undertrained": _undertrained,
}
