"""Fits a table's links: for each input, a regression on the few terms that tell most about it.

Terms are added greedily, while each gains more than chance would (as in Friedman's MARS). If the
latents already explain the table, almost none are added.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from keras import ops
from scipy.special import expit, ndtr

from fondue_tf.data.dataset import Part
from fondue_tf.models import VAE, inference, links
from fondue_tf.models.links import Rows
from fondue_tf.preprocessing import Batch
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import WILD
from fondue_tf.records.calibration import Link
from fondue_tf.records.seeds import generator

Links: TypeAlias = tuple[tuple[Link, ...], ...]

# The most inputs for which links are fitted. A wider table would take too long, so it keeps the
# decoder's guesses.
_WIDEST = 600
_CELLS = 250_000
_FEWEST_ROWS = 20  # The fewest rows on which a link is fitted.
_FOLDS = 5  # A fifth of the columns are hidden at a time.
_MOST_TERMS = 16
_ROUNDS = 3
_STEPS = 12  # The most steps of Newton's method.
_RIDGE = 0.04  # a prior deviation of 5 for each weight


def fit_chain(model: VAE, training: Part) -> Links:
    """Link each column to its latents and to the columns before it, for sampling and scoring."""
    schema = links.schema_of(model)
    if schema is None:
        return ()
    fitted = _unlinked(model, schema)
    if len(schema.owners) > _WIDEST:
        return tuple(fitted)
    batch, places = _batch(schema, training), links.order(schema)
    tensors = batch.map(ops.convert_to_tensor)
    latents = inference.draw_latents(model, model.infer(tensors), generator(0, "links"))
    guess = inference.redraw(model, tensors, latents)
    cells = schema.cells(batch, guess)
    candidates, turn = _Candidates(schema, Rows.of(cells, guess)), np.argsort(places)
    for place in places:
        fitted[place] = _fit_column(schema, batch, place, candidates, turn < turn[place], fitted)
    return tuple(fitted)


def fit_filling(model: VAE, part: Part) -> Links:
    """Fit the links for imputation: each column on guesses made without it, and on the rest."""
    schema = links.schema_of(model)
    if schema is None:
        return ()
    fitted = _unlinked(model, schema)
    rng = generator(0, "links")
    if len(schema.owners) > _WIDEST:
        return tuple(fitted)
    batch, places = _batch(schema, part), np.arange(len(fitted))
    for is_hidden in folds(schema):
        holed = schema.hide(batch, is_hidden)
        tensors = holed.map(ops.convert_to_tensor)
        posterior = model.infer(tensors)
        guess, drawn = (
            inference.redraw(model, tensors, latents)
            for latents in (posterior[0], inference.draw_latents(model, posterior, rng))
        )
        candidates = _Candidates(schema, Rows.of(schema.cells(batch, guess), guess, holed.inputs))
        doubts = np.sqrt(np.mean(np.square(drawn - guess), axis=0, dtype=float)).round(4)
        for place in places[is_hidden]:
            may_use = (places != place) & ~_are_skipped_by(schema, place)
            found = _fit_column(schema, batch, place, candidates, may_use, fitted)
            doubt = doubts[schema.starts[place]].item()
            fitted[place] = tuple(Link(e.terms, e.weights, e.scale, doubt) for e in found)
    return tuple(fitted)


def folds(schema: ColumnSchema) -> Iterator[np.ndarray]:
    """Yield masks of the columns to hide together, so that each is guessed without its value."""
    places = np.arange(len(schema.described))
    return (places % _FOLDS == fold for fold in range(min(_FOLDS, len(places))))


def _are_skipped_by(schema: ColumnSchema, place: int) -> np.ndarray:
    """Mark the columns that a category's answer can skip.

    They are left out of its links, since its skip rules already use their gaps.
    """
    gate = schema.modelled.names[place] if place in schema.slots else None
    own = [skip for skip in schema.skipping if schema.names[skip.gate] == gate]
    return np.isin(schema.modelled.names, [schema.names[n] for skip in own for n in skip.skipped])


def _batch(schema: ColumnSchema, part: Part) -> Batch:
    return schema.batch(part.sample(max(_CELLS // len(schema.described), 1_000), 0))


def _unlinked(model: VAE, schema: ColumnSchema) -> list[tuple[Link, ...]]:
    """Return the links that leave the decoder's guesses as they are."""
    scales = dict(zip(schema.numbers, model.likelihood.scale.numpy().tolist(), strict=True))
    return [
        tuple(Link(scale=scales.get(place, 0.0)) for _ in links.choices(schema, place))
        for place in range(len(schema.described))
    ]


class _Candidates:
    """Every term of some rows, from which a few are chosen for each link."""

    def __init__(self, schema: ColumnSchema, rows: Rows) -> None:
        width, numbers = len(schema.owners), schema.starts[schema.numbers]
        terms = [np.arange(2 * width)]
        terms += [(2 + bend) * width + numbers for bend in range(len(links.BENDS))]
        self.rows, self._terms = rows, np.concatenate(terms)
        self._owners, self._values = schema.owners[self._terms % width], rows.terms(self._terms)
        self._values -= self._values.mean(axis=1, keepdims=True)
        self._gram = (self._values @ self._values.T).astype(float)
        # The gain that a term needs. A hinge term needs more than a linear one, which it mostly
        # duplicates.
        self._prices = 2 * np.log(width + 20) * np.where(self._terms < 2 * width, 1, 1.5)

    def more(self, terms: list[int], misses: np.ndarray, may_use: np.ndarray) -> list[int]:
        """Return the next terms that reduce a link's residuals, from the columns in `may_use`."""
        pulls, total = (self._values @ misses.astype("float32")).astype(float), misses @ misses
        left, basis = self._gram.diagonal().copy(), np.zeros((_MOST_TERMS, len(self._terms)))
        floor, worth, new = 1e-5 * left + 1e-3, may_use[self._owners] / self._prices, []
        for step in range(_MOST_TERMS):
            if step < len(terms):
                best = int(np.searchsorted(self._terms, terms[step]))
            else:
                gains = pulls**2 / np.maximum(left, floor) * worth * (left > floor)
                if gains[best := int(gains.argmax())] <= total / len(misses):
                    break
                new.append(int(self._terms[best]))
            root = np.sqrt(max(left[best], floor[best]))
            basis[step] = (self._gram[best] - basis[:step, best] @ basis[:step]) / root
            gain = pulls[best] / root
            pulls, left = pulls - gain * basis[step], left - basis[step] ** 2
            total = max(total - gain**2, 1e-3 * total)
        return new


def _fit_column(
    schema: ColumnSchema,
    batch: Batch,
    place: int,
    candidates: _Candidates,
    may_use: np.ndarray,
    unlinked: Sequence[tuple[Link, ...]],
) -> tuple[Link, ...]:
    fitted, is_used = [], batch.mask[:, place] > 0
    for link, (own, rivals) in zip(unlinked[place], links.choices(schema, place), strict=True):
        if len(rivals):
            target = batch.inputs[is_used, own]
            is_enough = min(target.sum(), (1 - target).sum()) >= _FEWEST_ROWS / 2
        else:
            bounds = batch.targets[:, :, np.searchsorted(schema.numbers, place)].T
            is_used &= (bounds[0] < WILD) & (bounds[-1] > -WILD)
            target = bounds[:, is_used].astype(float)
            is_enough = is_used.sum() >= _FEWEST_ROWS and np.ptp(target[0]) > 0
        terms, misses = list[int](), np.zeros(len(is_used))
        weights, scale = np.array(link.weights), link.scale
        for round_ in range(_ROUNDS + 1 if is_enough else 0):
            design = candidates.rows.design(own, rivals, terms)[:, is_used].astype(float)
            weights = np.append(weights, np.zeros(len(design) - len(weights)))
            if len(rivals):
                weights, misses[is_used] = _logistic(design, target, weights)
            else:
                weights, scale, misses[is_used] = _normal(design, target, weights, scale)
            if round_ == _ROUNDS or not (new := candidates.more(terms, misses, may_use)):
                break
            # For a category, add each error term's plain value too. One level may rule out another
            # whatever the latents say, and only the value shows that.
            width = len(schema.owners)
            new += [term - width for term in new if len(rivals) and term // width == links.ERROR]
            terms = list(dict.fromkeys([*terms, *new]))
        fitted.append(Link(tuple(terms), tuple(weights.round(5).tolist()), round(float(scale), 5)))
        is_used &= batch.inputs[:, own] == 0
    return tuple(fitted)


def _newton(
    design: np.ndarray, slopes: np.ndarray, curvatures: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return a Newton step for the weights, and about twice its gain in log-likelihood."""
    gradient = design @ slopes - _RIDGE * (weights - np.eye(len(weights))[1])
    curvature = (design * curvatures) @ design.T + _RIDGE * np.eye(len(weights))
    step = np.linalg.solve(curvature, gradient)
    return step, step @ gradient


def _logistic(
    design: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the log odds of a level, and return the weights and each row's miss."""
    for _ in range(_STEPS):
        chances = expit(weights @ design)
        step, gain = _newton(design, target - chances, chances * (1 - chances), weights)
        # A whole step can overshoot where a level is nearly certain.
        weights = weights + step / max(np.abs(step @ design).max() / 4, 1)
        if gain < 0.5:
            break
    return weights, target - expit(weights @ design)


def _normal(
    design: np.ndarray, bounds: np.ndarray, weights: np.ndarray, scale: float
) -> tuple[np.ndarray, float, np.ndarray]:
    """Fit a normal to points and intervals, and return its weights, its scale and the misses."""
    wide = np.flatnonzero(bounds[-1] > bounds[0])
    for _ in range(_STEPS):
        ends = (bounds - weights @ design) / scale
        means, known = np.clip(0, ends[0], ends[-1]), np.ones(design.shape[1])
        low, high = ends[:, wide][[0, -1]]
        chances = ndtr(high) - ndtr(low)
        rows, low, high, chances = (x[chances > 1e-9] for x in (wide, low, high, chances))
        first, last = (np.exp(-x * x / 2) / (np.sqrt(2 * np.pi) * chances) for x in (low, high))
        means[rows] = first - last
        known[rows] = np.clip(means[rows] ** 2 - low * first + high * last, 1e-6, 1)
        step, gain = _newton(design, means / scale, known / scale**2, weights)
        weights, misses = weights + step, means - known * (step @ design) / scale
        # Correct the variance for the degrees of freedom used by the weights.
        ratio = misses @ misses / known.sum() / max(1 - len(weights) / len(known), 0.25)
        scale = float(np.clip(scale * np.sqrt(np.clip(ratio, 0.01, 100)), 1e-3, 2))
        if not len(wide) or (gain < 2 and abs(ratio - 1) < 0.03):
            break
    return weights, scale, misses
