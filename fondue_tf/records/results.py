"""What the commands return. Losses are nats per datum, summed over pixels and over latents."""

from dataclasses import dataclass, field
from typing import Any

from fondue_tf.records.base import TRANSIENT, Record, Shown


@dataclass(frozen=True)
class DimensionResult(Record):
    """An estimate of intrinsic dimension.

    Attributes:
        standard_error: The standard error, or None if the estimator gives none. Only the calibrated
            estimator's error includes its bias.
        n_samples: The distinct rows used.
        n_duplicates: The rows of the sample dropped as duplicates.
        device: What the work ran on.
        advice: Why the estimate may mislead and what to do, or None.
        scales: If asked for, rows of `n_neighbors`, `distance`, `dimension` and `standard_error`.
        output: The file that `fondue dimension` wrote: the rows' dimensions, or else the plot.
        engine: What searched for the neighbours: `numpy`, `xla`, or None for a user's estimator.
        mle: Beside a calibrated estimate, the plain MLE with 20 neighbours.
        scale_rows: The scale that the calibrated estimator chose, as the number of rows among which
            20 neighbours would reach that far.
        parts: The `dimension`, `standard_error` and `share` of each part of the data. There are
            several if parts of the data differ in dimension.
        plot: The plot that `fondue dimension` wrote.
        local: If asked for, each row's dimension; NaN if it wasn't used. It isn't in the JSON form.
        local_parts: If asked for, each row's index in `parts`, or −1. It isn't in the JSON form.
    """

    dimension: float
    standard_error: float | None
    n_samples: int
    n_features: int
    n_duplicates: int
    estimator: str
    warnings: tuple[str, ...] = ()
    device: str | None = None
    advice: str | None = None
    scales: tuple[dict[str, Any], ...] | None = field(default=None, repr=False)
    output: str | None = None
    engine: str | None = None
    metric: str = "euclidean"
    mle: float | None = None
    scale_rows: int | None = None
    parts: tuple[dict[str, float], ...] | None = None
    plot: str | None = None
    local: Any = field(default=None, repr=False, compare=False, metadata=TRANSIENT)
    local_parts: Any = field(default=None, repr=False, compare=False, metadata=TRANSIENT)


@dataclass(frozen=True)
class PrepareResult(Record):
    """Data that is ready to use. `path` is its folder in the cache, or None if it needs none."""

    name: str
    description: str
    n_train: int
    n_test: int
    shape: tuple[int, ...]
    path: str | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class HeldOutBy(Record):
    """What is held out together.

    Attributes:
        kind: `rows`, `groups` or `time`.
        column: The column of the groups or times. It is None for the order of the file.
        units: The number of rows, groups or stretches of time.
        copies: The number of rows that are copies of others. In a table each is held out with its
            original. Among images they are left out.
    """

    kind: str
    column: str | None
    units: int
    copies: int = 0

    def describe(self) -> str:
        """Say what was held out, in a few words."""
        column = repr(self.column) if self.column else None
        what = {
            "rows": "random rows",
            "groups": f"whole groups, of the {self.units:,} in {column or 'the data'}",
            "time": f"stretches of time, of {self.units:,} in the order of {column}",
        }[self.kind]
        if self.kind == "time" and not column:  # The file may be sorted by anything.
            what = f"blocks of neighbouring rows, of {self.units:,} in the file"
        copies = f", and no copy of a row that is trained on ({self.copies:,} are copies)"
        return what + (copies if self.copies else "")


@dataclass(frozen=True)
class TrainResult(Shown):
    """A finished training.

    Attributes:
        status: `ok`; `diverged` if the loss stopped being a number; or, if the model is no better
            than guessing the mean, `undertrained` or `collapsed`. In the last two cases the model
            is still saved.
        loss: Reconstruction plus KL on the held-out part, without β. None if diverged.
        advice: What to try next, when the status isn't `ok`.
        is_bound: Whether the loss bounds the likelihood. If not, it can't be compared with others.
        model: The trained `VAE`. It is not part of the JSON form.
        curve: Rows of step, loss, reconstruction and KL. It is not part of the JSON form, but a run
            folder keeps it.
        best_step: With no length given, the step whose weights were kept.
        device: What the work ran on.
    """

    status: str
    train_steps: int
    latent_dim: int
    loss: float | None
    reconstruction: float | None
    kl: float | None
    seconds: float
    run_dir: str | None = None
    advice: str | None = None
    warnings: tuple[str, ...] = ()
    is_bound: bool = True
    model: Any = field(default=None, repr=False, compare=False, metadata=TRANSIENT)
    curve: Any = field(default=(), repr=False, compare=False, metadata=TRANSIENT)
    best_step: int | None = None
    likelihood: str | None = None
    held_out_by: HeldOutBy | None = None
    derived: tuple[dict[str, Any], ...] = ()
    device: str | None = None


@dataclass(frozen=True)
class Evaluation(Shown):
    """The measurements of a model on some data.

    Attributes:
        loss: Reconstruction plus KL, without β: the mean of `repeat_losses`.
        loss_sd: The standard deviation of `repeat_losses`. All of it comes from the reconstruction
            term, since the KL is exact.
        repeat_losses: The loss in each Monte Carlo repeat. The repeats of two models are paired, so
            they can be compared one by one.
        is_bound: Whether the loss bounds the likelihood. If not, it can't be compared with others.
        log_likelihood: By importance sampling; None if skipped, or if the posterior has no density.
        latent_kl: The mean KL of each latent. It and `informative_dim` are None unless `is_bound`.
        layer_dimensions: The intrinsic dimension of each layer, if asked for.
        macro_f1: The downstream score, if asked for.
        factor_r2: If asked for, how well the latents predict each known factor. It and the next
            four fields are those of `evaluation.factor_scores`.
    """

    loss: float
    reconstruction: float
    kl: float
    loss_sd: float | None
    repeat_losses: tuple[float, ...] = field(repr=False)
    is_bound: bool
    log_likelihood: float | None
    importance_samples: int
    proposal: str
    n_samples: int
    variable_types: dict[str, int]
    informative_dim: int | None
    latent_kl: tuple[float, ...] | None = field(repr=False)
    layer_dimensions: dict[str, float] | None = None
    macro_f1: float | None = None
    warnings: tuple[str, ...] = ()
    factor_r2: tuple[float | None, ...] | None = None
    factor_linear_r2: tuple[float | None, ...] | None = None
    mig: float | None = None
    dci: float | None = None
    dci_completeness: float | None = None


@dataclass(frozen=True)
class OutputResult(Record):
    """The path of a file that was written, and the number of rows or images in it."""

    output: str
    n_rows: int
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExportResult(Record):
    """The file that `export` wrote, the names of its inputs, and the width of its output."""

    output: str
    inputs: tuple[str, ...]
    latent_dim: int
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReportResult(Record):
    """A page that was written."""

    output: str
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class SweepResult(Shown):
    """The state of a sweep.

    Attributes:
        status: `ok`, or `incomplete` if a run of this shard failed or has another status.
        output: The CSV.
        runs: The CSV's rows: each run's name, settings, status and measurements.
    """

    status: str
    run_dir: str
    output: str
    runs: tuple[dict[str, Any], ...] = field(repr=False)
    warnings: tuple[str, ...] = ()
