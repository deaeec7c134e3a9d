"""What a search returns. Losses are nats per datum, summed over pixels and over latents."""

from dataclasses import dataclass, field
from typing import Any

from fondue_tf.records.base import TRANSIENT, Record, Shown
from fondue_tf.records.results import HeldOutBy, TrainResult


@dataclass(frozen=True)
class Trial(Record):
    """One latent size that a search examined.

    Attributes:
        mean_dimension: The intrinsic dimension of the mean representation. None if diverged.
        sampled_dimension: The intrinsic dimension of the sampled representation.
        gap: `sampled_dimension` minus `mean_dimension`.
        passed: Whether the gap is within the threshold.
        seconds: The time it took, with any training that it had to wait for.
        train_steps: The steps that the model had done.
        loss: Reconstruction plus KL on held-out rows, where the size had a model of its own.
        latent_kl: The mean KL of each latent, where the size had a model of its own.
        model_dim: The size of the wider model whose leading latents these are, or None.
    """

    latent_dim: int
    mean_dimension: float | None
    sampled_dimension: float | None
    gap: float | None
    passed: bool
    seconds: float
    train_steps: int = 0
    informative_dim: int | None = None
    loss: float | None = None
    latent_kl: tuple[float, ...] = field(default=(), repr=False)
    model_dim: int | None = None


@dataclass(frozen=True)
class Fit(Record):
    """One model at one step of its training. If it diverged, only the size and the step are set.

    Attributes:
        loss: Reconstruction plus KL on held-out rows.
        latent_kl: The mean KL of each latent.
        gain: How far its objective on training rows is below that of always guessing the mean.
        halfway_gain: The gain after half the steps.
        held_out_gain: The gain on held-out rows.
    """

    latent_dim: int
    train_steps: int
    loss: float | None = None
    informative_dim: int | None = None
    latent_kl: tuple[float, ...] = field(default=(), repr=False)
    variable_types: dict[str, int] | None = None
    gain: float | None = None
    halfway_gain: float | None = None
    held_out_gain: float | None = None

    @property
    def late_share(self) -> float:
        """The share of the gain that came in the second half of training.

        It is 1 if there is no gain, and 0 if the gain wasn't measured.
        """
        if self.gain is None or self.halfway_gain is None:
            return 0.0
        return min(1 - self.halfway_gain / self.gain, 1) if self.gain > 0 else 1.0


@dataclass(frozen=True)
class Check(Record):
    """A search's answer at one length of training, and the measurements of the model behind it."""

    train_steps: int
    latent_dim: int | None
    informative_dim: int | None
    loss: float | None


@dataclass(frozen=True)
class SizeLoss(Record):
    """The held-out loss at one size, and the standard error of its difference from the best.

    The loss of a size that wasn't `trained` is interpolated between those that were.
    """

    latent_dim: int
    loss: float
    standard_error: float
    trained: bool = True


@dataclass(frozen=True)
class ColumnFit(Record):
    """How the model relates one column of a table to its latents.

    Attributes:
        kind: `real`, `ordered`, `category` or `count`.
        explained: The share of it that the latents explain, from 0 to 1.
        loadings: Its correlation with each latent. Those of a category have no sign.
        pattern: Its weight on each major factor, after an oblique rotation.
    """

    name: str
    kind: str
    explained: float
    loadings: tuple[float, ...]
    pattern: tuple[float, ...] = ()


@dataclass(frozen=True)
class SearchResult(Shown):
    """The answer of a search, and its evidence.

    Attributes:
        latent_dim: The method's answer. Unless `status` is `ok` it is not advice, and may be None.
        informative_dim: From FONDUE's methods, the latents in use, judged by their mean KL.
        status: `ok`, `undertrained`, `collapsed`, `at_max_dim`, `diverged`, `inconclusive`, or
            `no_structure` if no latent beats independent columns.
        max_gap: From FONDUE's methods, the largest gap that passes: the threshold times the data's
            dimension.
        trials: From FONDUE's methods, each size examined, in order, at the length of training that
            gave the answer.
        train_steps: The sum over every model trained.
        advice: What to try next, when the status isn't `ok`.
        likelihood: The name of the models' likelihood.
        held_out_by: What was held out together: rows, groups or stretches of time.
        fit: The model behind the answer.
        checks: The answer at each length of training that was tried.
        stopped: Why training ended: `settled`, `overfitting`, `max_steps`, `failed`, `given`
            or `pruned`.
        compresses: False if the model uses about as many latents as the data has values.
        runs: With several seeds, the result of each. The other fields describe the median run,
            except that the range and the totals cover all the runs.
        latent_dim_sd: The standard deviation of the seeds' answers.
        trained: The further training of the chosen size, if that was asked for.
        notes: How the method arrived at its answer, in sentences.
        device: What the work ran on.
        model: The `VAE` at the answer's size, if the status is `ok`. It is not in the JSON form.
        latent_dim_range: From `prune`, the fewest and the most latents that the data may need.
        decided_by: From `prune`, what gave the answer: the `linear` model, that model on the
            `changes` of a series, or the `network`.
        major_dim: From `prune`, the number of factors by which to describe the data.
        straight_liners: From `prune`, the rows that give one answer to nearly every question, by
            their positions in the source, from 0.
        surface_dim: From `prune`, the intrinsic dimension of the latents, if it is well under their
            number.
        fondue_dim: From `prune` on images, the answer of Algorithm 1 on its wide model, if that is
            sound. `trials` and `max_gap` are its evidence.
        derived: For each column that other columns determine, its `name`, its `rule`, and the
            columns that it comes `from`.
        factor_correlations: From `prune`, the correlations of the major factors after an oblique
            rotation.
        linear_dim: From `prune`, the count by parallel analysis.
        loss_by_size: From `prune`, the held-out loss at each size down to 0.
        columns: From `prune`, the loadings and the explained share of each column of a table.
    """

    status: str
    latent_dim: int | None = None
    latent_dim_range: tuple[int, int] | None = None
    major_dim: int | None = None
    linear_dim: int | None = None
    surface_dim: int | None = None
    fondue_dim: int | None = None
    informative_dim: int | None = None
    advice: str | None = None
    method: str = "fondue"
    likelihood: str | None = None
    held_out_by: HeldOutBy | None = None
    derived: tuple[dict[str, Any], ...] = ()
    data_dimension: float | None = None
    max_gap: float | None = None
    trials: tuple[Trial, ...] = ()
    loss_by_size: tuple[SizeLoss, ...] = field(default=(), repr=False)
    columns: tuple[ColumnFit, ...] = field(default=(), repr=False)
    factor_correlations: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    fit: Fit | None = field(default=None, repr=False)
    checks: tuple[Check, ...] = ()
    stopped: str | None = None
    compresses: bool | None = None
    seed: int | None = None
    runs: tuple["SearchResult", ...] = field(default=(), repr=False)
    latent_dim_sd: float | None = None
    trained: TrainResult | None = None
    models_trained: int = 0
    train_steps: int = 0
    seconds: float = 0.0
    notes: tuple[str, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = ()
    run_dir: str | None = None
    device: str | None = None
    decided_by: str | None = None
    straight_liners: tuple[int, ...] = field(default=(), repr=False)
    model: Any = field(default=None, repr=False, compare=False, metadata=TRANSIENT)
