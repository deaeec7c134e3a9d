"""The model as a scikit-learn transformer, imputer and outlier detector.

They take arrays, or DataFrames with categories and missing values. They write no file and print
nothing: what the reader would have warned of is in `result_.warnings`.
"""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, OutlierMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fondue_tf.data.dataset import Part
from fondue_tf.data.options import ReadOptions
from fondue_tf.datasets import Dataset, load_for, tables
from fondue_tf.errors import (
    ConfigError,
    DataError,
    DataWarning,
    FondueWarning,
    RunError,
    TooFewPointsError,
    check_integer,
    check_real,
    collect_warnings,
)
from fondue_tf.evaluation import impute, outliers
from fondue_tf.outputs.frames import FrameTypes
from fondue_tf.readers.tables.frames import from_frame
from fondue_tf.records import ModelConfig, TrainConfig
from fondue_tf.records.limits import MAX_SEED
from fondue_tf.search.find import find_latent_dim
from fondue_tf.training import train

__all__ = ["VAEImputer", "VAEOutlierDetector", "VAETransformer"]

_ONE = "One component is kept."


class _VAEEstimator(BaseEstimator):
    """Fits the model that the three estimators share."""

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        random_state: Any = None,
        kinds: Mapping[Any, str] | None = None,
        hidden_units: int | None = None,
        steps: int | None = None,
        allow_shift: bool = False,
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.kinds = kinds
        self.hidden_units = hidden_units
        self.steps = steps
        self.allow_shift = allow_shift

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Find the latent size, unless it is given, and train the model. `y` is ignored.

        Rows with one value of `groups`, a column's name or a value for each, are held out together.
        `sample_weight` says how much of the population each row stands for.
        """
        size = None if self.n_components == "auto" else self.n_components
        size = None if size is None else check_integer('n_components, unless "auto",', size)
        frame = self._frame(X, reset=True)
        with _quietly(FondueWarning), collect_warnings() as said:
            data = self._read(frame, list(X) if isinstance(X, pd.DataFrame) else [])
            if sample_weight is not None:
                data = dataclasses.replace(data, weights=_weights(sample_weight, len(frame)))
            result, doubt = self._fit(data, size, groups)
            self.result_ = dataclasses.replace(result, warnings=tuple(said))
        if self.model_ is None or self.result_.status == "diverged":
            raise RunError(f"The model is {self.result_.status}. {self.result_.advice}")
        if doubt or self.result_.advice:
            warnings.warn(doubt or self.result_.advice, DataWarning, stacklevel=2)
        self.n_components_ = self.model_.latent_dim
        with _quietly(DataWarning):
            # Read again, to leave out any column of groups.
            data = self._load(frame, allow_shift=True)
        self._types, self._gives_frames = FrameTypes.of(frame, data), isinstance(X, pd.DataFrame)
        self._finish(data)
        return self

    def _read(self, frame: pd.DataFrame, labels: list[Any]) -> Dataset:
        """Read a table in which, as in any estimator, each column of numbers is a feature."""
        names: dict[Any, str] = dict(enumerate(frame)) | dict(zip(labels, frame, strict=False))
        if not isinstance(self.kinds or {}, Mapping):
            raise ConfigError(f"kinds must be a dict, like {{0: 'category'}}; got {self.kinds!r}.")
        kinds = {names.get(key, key): kind for key, kind in (self.kinds or {}).items()}
        typed = frame.select_dtypes(["number", "bool", "category"]).columns
        # In a column whose kind is given, no number is taken for a code.
        as_written = [name for name in kinds if name in typed]
        options = ReadOptions(kinds=kinds or None, include=as_written or None)
        try:
            data = tables.for_training(from_frame(frame, options), options, keep=set(typed))
        except DataError as error:
            cause, is_code, _ = str(error).partition(" If that marks a missing value, pass")
            if not is_code:
                raise
            raise DataError(
                f"{cause} If that marks a missing value, replace it with NaN. If it is a value, "
                "name the column in `kinds`."
            ) from error
        return data

    def _fit(self, data: Dataset, size: int | None, groups: Any) -> tuple[Any, str | None]:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(MAX_SEED)
        options: dict[str, Any] = {"training": TrainConfig(steps=self.steps), "seed": seed}
        options["groups"] = groups
        model, found, doubt = ModelConfig(hidden_units=self.hidden_units), None, None
        if size is None:
            try:
                found = find_latent_dim(data, model=model, **options)
                if found.status == "no_structure":
                    doubt = f"No latent beats a model in which the columns are independent. {_ONE}"
                elif found.status == "inconclusive":
                    doubt = f"{found.advice} {_ONE}"
                elif found.status == "undertrained" and self.steps:
                    # As with scikit-learn's `max_iter`, reaching the user's limit on steps is only
                    # a warning.
                    size = found.latent_dim
                else:
                    self.model_ = found.model
                    return found, None
            except TooFewPointsError as error:
                doubt = f"{error} {_ONE}"
        trained = train(dataclasses.replace(model, latent_dim=size or 1), data, **options)
        self.model_ = trained.model
        return found if found and trained.status != "diverged" else trained, doubt

    def _finish(self, data: Dataset) -> None:
        """Fit what a subclass adds to the model."""

    def _frame(self, X: Any, reset: bool = False) -> pd.DataFrame:
        """Check the input as scikit-learn does, and name its columns with text."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            rules = {"ensure_all_finite": "allow-nan", "ensure_min_samples": 3 if reset else 1}
            X = pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, **rules))
        names = getattr(self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)])
        return X.set_axis(list(names), axis=1)

    def _load(self, frame: pd.DataFrame, allow_shift: bool) -> Dataset:
        """Read a table for the model. Every row is a sample, even one that is labelled Total."""
        schema = self.model_.preprocessing
        return load_for(schema, frame, allow_shift=allow_shift, include=list(frame))

    def _rows(self, X: Any, allow_shift: bool) -> tuple[pd.DataFrame, Part]:
        check_is_fitted(self)
        frame = self._frame(X)
        with _quietly(DataWarning, "The data has .* missing values|.* rare or unseen"):
            return frame, self._load(frame, allow_shift).whole()

    def score_samples(self, X: Any) -> np.ndarray:
        """Return how usual each row is. Lower is odder, as everywhere in scikit-learn."""
        rows = self._rows(X, allow_shift=True)[1]
        return -outliers(self.model_, rows).score.astype(float)

    def sample(
        self, n_samples: int = 1, random_state: Any = None, given: Mapping[str, Any] | None = None
    ) -> Any:
        """Draw new rows, which have the values in `given`. They have no guarantee of privacy."""
        check_is_fitted(self)
        state = self.random_state if random_state is None else random_state
        seed = check_random_state(state).randint(MAX_SEED)
        return self._like_input(self.model_.sample(n_samples, seed=seed, given=given))

    def _like_input(self, values: np.ndarray, index: Any = None) -> Any:
        frame = self._types.frame(values, self.model_.preprocessing, index)
        return frame if self._gives_frames else frame.to_numpy(float)


class VAETransformer(TransformerMixin, _VAEEstimator):
    """Reduces a table to its latents, as PCA does to its components.

    Args:
        n_components: The latent size, or `auto` to search for it.
        random_state: Fixes everything random.
        kinds: `real`, `ordered` or `category`, by the name or position of each column whose kind
            is misjudged. In such a column, no number is taken for a code of a missing value.
        hidden_units: The width of the networks.
        steps: The length of training. By default it goes on for as long as it helps.
        allow_shift: Whether `transform` goes on with data in another unit, or in which a whole
            column is far outside its training range. By default that is refused.
        scaled: Whether distances between the latents are those of the data, as between principal
            components. Use that for neighbours and clusters. By default each has a variance near 1.

    Attributes:
        n_components_: The latent size.
        result_: The `SearchResult`, or the `TrainResult` if the size was given.
        model_: The `VAE`.

    References:
        Kingma and Welling (2014), Auto-Encoding Variational Bayes, arXiv:1312.6114.

    >>> from sklearn.datasets import load_wine
    >>> VAETransformer(3, steps=200, random_state=0).fit_transform(load_wine().data).shape
    (178, 3)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        random_state: Any = None,
        kinds: Mapping[Any, str] | None = None,
        hidden_units: int | None = None,
        steps: int | None = None,
        allow_shift: bool = False,
        scaled: bool = False,
    ) -> None:
        super().__init__(
            n_components,
            random_state=random_state,
            kinds=kinds,
            hidden_units=hidden_units,
            steps=steps,
            allow_shift=allow_shift,
        )
        self.scaled = scaled

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def transform(self, X: Any) -> np.ndarray:
        """Return the mean of each row's latents."""
        rows = self._rows(X, self.allow_shift)[1]
        return self.model_.encode(rows, scaled=self.scaled)

    def inverse_transform(self, X: Any) -> Any:
        """Return the row that each row of latents stands for, in the training table's types."""
        check_is_fitted(self)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return self._like_input(self.model_.decode(check_array(X), scaled=self.scaled), index)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Return `z0`, `z1` and so on."""
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # checks the names
        return np.array([f"z{number}" for number in range(self.n_components_)], object)


class VAEImputer(OneToOneFeatureMixin, TransformerMixin, _VAEEstimator):
    """Fills a table's missing values. It takes `VAETransformer`'s arguments, except `scaled`.

    A column that isn't modelled, such as one of free text, gets its commonest value. If no five
    rows share one, a date gets the median and text gets `missing_value`. If the training rows
    came in groups or in order of time, the rows of one call of `transform` help to fill each other.

    Args:
        fill_skipped: Whether to fill the questions that another answer skips, as a pipeline needs.

    References:
        Nazábal, Olmos, Ghahramani and Valera (2020), Handling incomplete heterogeneous data using
        VAEs, arXiv:1807.03653.

    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine().data
    >>> wine[0, 0] = np.nan
    >>> bool(13 < VAEImputer(3, steps=200, random_state=0).fit_transform(wine)[0, 0] < 15)
    True
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        random_state: Any = None,
        kinds: Mapping[Any, str] | None = None,
        hidden_units: int | None = None,
        steps: int | None = None,
        allow_shift: bool = False,
        fill_skipped: bool = True,
    ) -> None:
        super().__init__(
            n_components,
            random_state=random_state,
            kinds=kinds,
            hidden_units=hidden_units,
            steps=steps,
            allow_shift=allow_shift,
        )
        self.fill_skipped = fill_skipped

    def transform(self, X: Any) -> Any:
        """Return the table with its missing values filled, and every other cell as it was."""
        frame, rows = self._rows(X, self.allow_shift)
        values = impute(self.model_, rows, fill_skipped=self.fill_skipped)
        filled = self._types.fill(frame, values, np.isnan(rows.read()), self.model_.preprocessing)
        is_frame = isinstance(X, pd.DataFrame)
        return filled.set_axis(X.columns, axis=1) if is_frame else filled.to_numpy(float)


class VAEOutlierDetector(OutlierMixin, _VAEEstimator):
    """Finds odd rows. It takes `VAETransformer`'s arguments, except `allow_shift` and `scaled`.

    Args:
        contamination: The share of the training rows to call outliers. With `auto`, a row is one
            if fewer than 5% of the held-out rows are as odd.

    Attributes:
        offset_: What `decision_function` subtracts from `score_samples`.

    References:
        Eduardo, Nazábal, Williams and Sutton (2020), Robust variational autoencoders for outlier
        detection and repair of mixed-type data, arXiv:1907.06671.

    >>> from sklearn.datasets import load_wine
    >>> wine = load_wine().data
    >>> VAEOutlierDetector(3, steps=200, random_state=0).fit(wine).predict(3 * wine[:2])
    array([-1, -1])
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        contamination: float | str = "auto",
        random_state: Any = None,
        kinds: Mapping[Any, str] | None = None,
        hidden_units: int | None = None,
        steps: int | None = None,
    ) -> None:
        options = {"kinds": kinds, "hidden_units": hidden_units, "steps": steps}
        super().__init__(n_components, random_state=random_state, **options)  # type: ignore[arg-type]
        self.contamination = contamination

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
        """Train the model, and set the score at which a row is an outlier."""
        if self.contamination != "auto":
            check_real('contamination, unless "auto",', self.contamination, high=0.5)
        return super().fit(X, groups=groups, sample_weight=sample_weight)

    def _finish(self, data: Dataset) -> None:
        if self.contamination == "auto":
            scores, share = np.array(self.model_.calibration.held_out), 0.05
        else:
            scores = outliers(self.model_, data).score.astype(float)
            share = float(self.contamination)
        self.offset_ = float(np.quantile(-scores, share))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a number for each row that is below 0 for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Return -1 for each outlier, and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)


def _weights(given: Any, count: int) -> np.ndarray:
    weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (count,):
        raise ConfigError(f"sample_weight must have the shape ({count},); got {weights.shape}.")
    return tables.check_weights(weights, "sample_weight")


@contextlib.contextmanager
def _quietly(category: type[Warning], message: str = "") -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield
