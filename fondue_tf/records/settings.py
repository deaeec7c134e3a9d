"""Every setting of a run, as one frozen tree. Each option is declared here, once."""

import dataclasses
import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from fondue_tf.errors import ConfigError, check_integer, check_real
from fondue_tf.records.base import Record
from fondue_tf.records.limits import MAX_LATENTS, MAX_POINTS, MAX_SEED
from fondue_tf.records.options import integer, one_of, option, options_of, real

CUSTOM = "custom:"
GIVEN_VALUES = f"{CUSTOM}values "
ENGINES = ("auto", "numpy", "xla")


def _check_rank(name: str, value: Any) -> int | float:
    if isinstance(value, numbers.Integral):
        return check_integer(name, value, high=MAX_LATENTS)
    return check_real(f"{name}, unless it is a whole count, is a fraction and", value, high=1)


def rank(text: str) -> int | float:
    """Read a rank: `5` is a count, and `0.1`, `10%` and `1.0` are fractions of the latent size."""
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return int(text) if text.strip().isdecimal() else float(text)


def _check_sizes(name: str, value: Any) -> tuple[int, ...]:
    each = value if isinstance(value, Iterable) and not isinstance(value, str) else ()
    found = sorted({check_integer(f"Each of {name}", size, high=MAX_LATENTS) for size in each})
    if len(found) < 2:
        raise ConfigError(f"{name} must list two or more latent sizes, as in 2,4,8; got {value!r}.")
    return tuple(found)


def sizes(text: str) -> list[int]:
    """Read whole numbers between commas or spaces."""
    return [int(size) for size in text.replace(",", " ").split()]


@dataclass(frozen=True)
class Group(Record):
    """Some settings, which are checked when the group is made."""

    def __post_init__(self) -> None:
        for name, declared in options_of(type(self)).items():
            if declared.check and (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, declared.check(name, value))

    def given(self) -> dict[str, Any]:
        """Return the settings that aren't None, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class ModelSettings(Group):
    """What model to make, once the shape of the data is known."""

    latent_dim: int = option(10, "the latent size", integer(high=MAX_LATENTS))
    architecture: str = option("auto", "mlp, fc, conv, conv_2x2, rp_conv or auto")
    covariance: str = option(
        "diagonal", "diagonal, full, rp, rp_diagonal, or none for an autoencoder"
    )
    likelihood: str = option(
        "auto",
        "columns, components, negative_binomial, poisson, bernoulli, gaussian, or auto for the "
        "data's own",
    )
    noise_scale: float | None = option(
        None, "gaussian's deviation (default: 0.5, more past 64 columns)", real()
    )
    beta: float = option(1.0, "the weight of the KL", real(zero=True))
    rank: int | float | None = option(
        None,
        "of rp or rp_diagonal: a count, or a fraction such as 0.1 (the default)",
        _check_rank,
        parse=rank,
    )
    hidden_units: int | None = option(None, "the width of its dense layers", integer())
    precision: str | None = option(
        None,
        "float32, or mixed for bfloat16 in the networks (default: Keras's policy)",
        one_of(("float32", "mixed")),
    )
    triangle: str = option(
        "scaled",
        "of full, rp or rp_diagonal: scaled divides the entries under the diagonal by √side, "
        "plain doesn't, and free also starts the diagonal around 0, as in the RP paper",
        one_of(("scaled", "plain", "free")),
    )
    derive: bool = True  # whether columns that other columns determine are set aside
    stretch: bool = True  # whether images are brought to one contrast and polarity


@dataclass(frozen=True)
class TrainingSettings(Group):
    """How a model is trained, with Adam."""

    steps: int | None = option(
        None, "batches for each model (default: until more no longer help)", integer()
    )
    epochs: int | None = option(None, "passes over the data, in place of --steps", integer())
    batch_size: int = option(
        64, "rows in a batch (default: 128 if the model learns its noise, else 64)", integer()
    )
    learning_rate: float = option(
        1e-3, "Adam's step size (default: 0.002 if the model learns its noise, else 0.001)", real()
    )
    adam_epsilon: float = option(1e-7, "Adam's epsilon", real())
    weight_decay: float | None = option(
        None, "this times each weight is added to its gradient", real(zero=True)
    )
    max_steps: int | None = option(
        32_000, "the most steps for a model when no length is given", integer(2)
    )
    warm_up: int | None = option(None, "the steps over which β rises from 0", integer(0))
    adam_start: int | None = option(
        None, "the steps that Adam's bias correction counts before the first", integer(0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(lengths := [name for name in LENGTHS if getattr(self, name)]) > 1:
            both = " and ".join(f"`{name}={getattr(self, name)}`" for name in lengths)
            raise ConfigError(f"{both} each set the length of training. Give only one.")

    def length(self, n_rows: int) -> int | None:
        """Return the steps that were asked for, as steps or as epochs, or None if neither was."""
        steps = self.epochs * -(-n_rows // self.batch_size) if self.epochs else self.steps
        if self.warm_up and self.warm_up >= (most := steps or self.max_steps or math.inf):
            raise ConfigError(f"`warm_up` must end before the training does, at {most:,} steps.")
        return steps


LENGTHS = ("steps", "epochs", "max_steps")  # Giving one of these clears the others.


@dataclass(frozen=True)
class EstimatorSettings(Group):
    """How an intrinsic dimension is estimated."""

    estimator: str = option(
        "mle", "calibrated, mle, twonn or gride (default: calibrated for `dimension`, else mle)"
    )
    k: int = option(20, "neighbours, for mle and gride", integer(2))
    average: str = option("inverse", "inverse or arithmetic, for mle")
    correction: int = option(1, "mle divides by k less this", integer(0))
    anchor_fraction: float = option(
        1.0, "the part of the rows that are queries, for mle", real(high=1)
    )
    repeats: int = option(1, "draws of the anchors, for mle", integer())
    engine: str = option(
        "auto", "what searches for neighbours: numpy, xla, or auto for the faster", one_of(ENGINES)
    )


@dataclass(frozen=True)
class SearchSettings(Group):
    """How the latent size is chosen.

    Attributes:
        truncate_dimension: Whether the data's dimension is rounded down before it is multiplied by
            the threshold.
    """

    method: str = option(
        "single",
        "prune, single, fondue (Algorithm 1), variable_types (Algorithm 3) or grid (default: "
        "prune)",
    )
    threshold: float = option(0.2, "the largest gap, as a fraction of the data's dimension", real())
    max_dim: int | None = option(
        None,
        "the largest size to examine (default: 4 × the input's, up to 1024)",
        integer(high=MAX_LATENTS),
    )
    sizes: tuple[int, ...] | None = option(
        None,
        "those that grid trains (default: powers of two)",
        _check_sizes,
        parse=sizes,
        metavar="A,B",
    )
    keep_mixed: bool | None = option(None, "variable_types counts mixed latents with the active")
    estimate_on: str | None = option(
        None, "estimate dimensions on this, not the training rows", metavar="SOURCE"
    )
    seeds: int | None = option(
        None,
        "search with this many seeds, and give the one whose answer is the median",
        integer(high=1_000),
    )
    shared_adam: bool | None = option(
        None,
        "fondue's models share Adam's count of steps, as in the authors' code and fondue_paper; "
        "--noshared_adam turns it off",
    )
    truncate_dimension: bool = False


@dataclass(frozen=True)
class GeneralSettings(Group):
    """Settings for a whole run. The fields that aren't options only serve to identify the run.

    Attributes:
        scale: How the table's columns were to be scaled.
        context: A hash of what affects the split and the model but isn't in the data's fingerprint,
            such as the columns that were set aside.
        model: The name of the user's model function.
        optimizer: The name of the user's optimizer, unless it is a plain Adam.
        parameters: How many weights the trained model has.
        model_seed: The seed of the trained model's initial weights.
    """

    seed: int = option(0, "fixes everything random", integer(0, MAX_SEED))
    preset: str | None = option(
        None, "a paper's settings, which flags override: fondue_paper or rp_paper"
    )
    max_samples: int = option(
        10_000, "the most rows for a dimension estimate, drawn at random", integer(3, MAX_POINTS)
    )
    groups: str | None = option(
        None,
        "hold out rows with one value of this together; none turns the detection off",
        metavar="COLUMN",
    )
    time: str | None = option(
        None,
        "hold out stretches of this; rows is the file's order; none turns the detection off",
        metavar="COLUMN",
    )
    optimizer: str | None = None
    scale: str | None = None
    context: str | None = None
    model: str | None = None
    parameters: int | None = None
    model_seed: int | None = None


@dataclass(frozen=True)
class EvaluationSettings(Group):
    """How `evaluate` measures a model. A run doesn't record these."""

    repeats: int = option(5, "Monte Carlo repeats of the loss", integer())
    importance_samples: int = option(
        100, "samples a row for the log-likelihood; 0 skips it", integer(0)
    )
    proposal: str = option(
        "posterior",
        "posterior, or prior, which is loose but serves rp",
        one_of(("posterior", "prior")),
    )
    max_samples: int | None = option(
        None, "the most rows to use, drawn at random (default: all)", integer(3, MAX_POINTS)
    )
    layers: bool = option(False, "add the intrinsic dimension of each layer")
    downstream: bool = option(
        False, "add the macro-F1 of a logistic regression on the data's labels"
    )
    factors: bool = option(
        False, "score the latents against the known factors in the data's labels: R², MIG and DCI"
    )


@dataclass(frozen=True)
class Settings:
    """Every setting of one command. `Request.resolve` makes it.

    Attributes:
        given: The names of the settings that the user chose, even if they equal the defaults.
    """

    command: str
    general: GeneralSettings = field(default_factory=GeneralSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    estimator: EstimatorSettings = field(default_factory=EstimatorSettings)
    search: SearchSettings = field(default_factory=SearchSettings)
    given: frozenset[str] = frozenset()

    @property
    def seed(self) -> int:
        return self.general.seed

    def units(self, groups: Any) -> tuple[Any, str | None]:
        """Return the `groups` and `time` that decide which rows are held out together.

        The `groups` argument, unless it is None, overrides the setting.
        """
        if groups is None and (self.general.groups or "").startswith(GIVEN_VALUES):
            raise ConfigError("This run was given a group for each row. Pass `groups` again.")
        return self.general.groups if groups is None else groups, self.general.time

    def replace(self, **changes: Any) -> Self:
        """Return a copy in which some settings, of any group, have other values."""
        if changes.keys() & set(LENGTHS):
            changes = dict.fromkeys(LENGTHS) | changes
        groups = {name: getattr(self, name) for name in {GROUP_OF[each] for each in changes}}
        for name, group in groups.items():
            own = {key: value for key, value in changes.items() if GROUP_OF[key] == name}
            groups[name] = dataclasses.replace(group, **own)
        return dataclasses.replace(self, **groups)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that the command uses and that aren't None, as JSON values."""
        values = {k: v for name in GROUPS for k, v in getattr(self, name).to_dict().items()}
        return {k: values[k] for k in sorted(NAMES[self.command]) if values[k] is not None}


GROUPS: dict[str, type[Group]] = {
    "general": GeneralSettings,
    "search": SearchSettings,
    "model": ModelSettings,
    "training": TrainingSettings,
    "estimator": EstimatorSettings,
}
GROUP_OF = {each.name: name for name, kind in GROUPS.items() for each in dataclasses.fields(kind)}
OPTIONS = {name: each for kind in GROUPS.values() for name, each in options_of(kind).items()}


def _names(*groups: str, without: tuple[str, ...] = ()) -> tuple[str, ...]:
    return tuple(k for k, group in GROUP_OF.items() if group in groups and k not in without)


# The settings of each command.
NAMES = {
    "train": _names("general", "model", "training", without=("max_samples",)),
    "search": _names(*GROUPS, without=("latent_dim",)),
    "dimension": _names("general", "estimator", without=("groups", "time")),
}


def checked(name: str, value: Any) -> Any:
    """Return a setting as a plain Python value, or refuse it by name if it is out of range."""
    check = OPTIONS[name].check if name in OPTIONS else None
    return check(name, value) if check else value


def custom(plug_in: Any) -> str:
    """Name a user's function or object for a run folder, which can't store the thing itself."""
    if hasattr(plug_in, "get_params"):
        arguments = ", ".join(f"{key}={value!r}" for key, value in plug_in.get_params().items())
        return f"{CUSTOM}{type(plug_in).__name__}({arguments})"
    return CUSTOM + getattr(plug_in, "__qualname__", type(plug_in).__qualname__)
