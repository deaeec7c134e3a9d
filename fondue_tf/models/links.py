"""Lets a column depend on the row's other cells, as well as on the latents.

The latents keep what many columns share, and a `Link` adds what two or three do. Links are fitted
after the size is chosen, so they never change it. All of this is on the scale of a model's inputs.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import WILD, Column, interval_means
from fondue_tf.records.calibration import Link

if TYPE_CHECKING:
    from fondue_tf.models.vae import VAE

# The kinds of term: an input's value, and its residual. Each later kind is a hinge at one of
# `BENDS`.
VALUE, ERROR = 0, 1
BENDS = (-0.8, 0.0, 0.8)


class Rows(NamedTuple):
    """Some rows as links read them. Each array is (inputs, rows).

    Attributes:
        cells: The inputs, with a guess in place of each that is missing.
        guess: What the decoder expects: a number's mean, or a level's chance.
        linear: What the schema's factor analysis expects, or zeros.
    """

    cells: np.ndarray
    guess: np.ndarray
    linear: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, guess: np.ndarray, linear: np.ndarray | None = None) -> "Rows":
        """Copy arrays of (rows, inputs)."""
        arrays = cells, guess, np.zeros_like(guess) if linear is None else linear
        return cls(*(np.clip(each.T, -WILD, WILD, order="C", dtype="float32") for each in arrays))

    def terms(self, terms: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return some terms, each of which is `kind * inputs + input`, as (terms, rows)."""
        kinds, inputs = np.divmod(np.asarray(terms, int), len(self.cells))
        values, is_bent = self.cells[inputs], kinds > ERROR
        values[kinds == ERROR] -= self.guess[inputs[kinds == ERROR]]
        bends = np.array(BENDS, "float32")[kinds[is_bent] - 2, None]
        values[is_bent] = np.maximum(values[is_bent] - bends, 0)
        return values

    def design(self, own: int, rivals: np.ndarray, terms: Sequence[int]) -> np.ndarray:
        """Return a link's design matrix: 1, the decoder's and the linear guess, and its terms.

        For a level, the decoder's guess is its log odds against its `rivals`.
        """
        guess = self.guess[own]
        if len(rivals):
            guess = np.log((guess + 1e-6) / (self.guess[rivals].sum(axis=0) + 1e-6))
        return np.vstack([np.ones_like(guess), guess, self.linear[own], self.terms(terms)])


def schema_of(model: "VAE") -> ColumnSchema | None:
    """Return a model's schema if it is one whose columns have links, and otherwise None."""
    return model.preprocessing if isinstance(model.preprocessing, ColumnSchema) else None


def order(schema: ColumnSchema) -> list[int]:
    """Return the columns as they are drawn: categories, from the smallest, and then numbers."""
    return [*sorted(schema.slots, key=lambda place: len(schema.slots[place])), *schema.numbers]


def choices(schema: ColumnSchema, place: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each input of a column that needs a link, with its rivals.

    A category is predicted as a series of yes-or-no questions, from its commonest level down. A
    level's rivals are the levels that remain if the answer is no. A number has no rivals.
    """
    inputs = np.unique(schema.slots.get(place, schema.starts[place]))
    inputs = inputs[np.argsort(-schema.centre[inputs], kind="stable")]
    for number in range(len(inputs) - (place in schema.slots)):
        yield int(inputs[number]), inputs[number + 1 :]


def predict(schema: ColumnSchema, links: Sequence[Link], rows: Rows, place: int) -> np.ndarray:
    """Return a number's mean, or the chance of each of a category's inputs, as (inputs, rows)."""
    start, left = schema.starts[place], np.ones(rows.cells.shape[1])
    found = np.zeros((len(schema.described[place].shares) or 1, len(left)))
    last = schema.slots.get(place, [start])[0]
    for link, (own, rivals) in zip(links, choices(schema, place), strict=True):
        total = np.array(link.weights, "float32") @ rows.design(own, rivals, link.terms)
        if not len(rivals):
            return total[None]
        found[own - start], left, last = left * expit(total), left * expit(-total), rivals[0]
    found[last - start] = left
    return found


def redraw(schema: ColumnSchema, chain: Sequence[Sequence[Link]], rows: Rows) -> np.ndarray:
    """Return what each input is expected to be, given its latents and the cells before it."""
    return np.vstack([predict(schema, links, rows, place) for place, links in enumerate(chain)]).T


def sample(
    schema: ColumnSchema,
    chain: Sequence[Sequence[Link]],
    guess: np.ndarray,
    rng: np.random.Generator,
    fixed: Mapping[int, float],
) -> tuple[np.ndarray, np.ndarray]:
    """Draw the modelled columns in their own units, each given its latents and those before it.

    `fixed` gives the values of some columns, by position. The second result is each row's weight:
    the likelihood of those values in that row.
    """
    rows = Rows.of(guess, guess)
    values = np.empty((len(guess), len(chain)))
    weights = np.ones(len(guess))
    for place in order(schema):
        expected = predict(schema, chain[place], rows, place)
        column = schema.described[place]
        if column.shares and place in fixed:
            chances = schema.level_chances(place, expected.T)
            weights *= chances[:, int(fixed[place])] / (chances.sum(axis=1) + 1e-300)
            values[:, place] = fixed[place]
        elif column.shares:
            values[:, place] = pick(schema.level_chances(place, expected.T), rng)
        elif place in fixed:
            weights *= _likelihood(column, fixed[place], expected[0], chain[place][0].scale)
            values[:, place] = fixed[place]
        else:
            scores = rng.normal(expected[0], chain[place][0].scale)
            values[:, place] = column.valid(column.from_normal(scores))
        rows.cells[schema.owners == place] = as_inputs(schema, place, values[:, place])
    return values, weights


def _likelihood(column: Column, value: float, means: np.ndarray, scale: float) -> np.ndarray:
    """Return the chance of a value that stands for an interval, or else its relative density."""
    lower, upper = (
        (end - means.astype(float)) / scale for end in column.to_normal(np.array([value]))
    )
    return np.where(upper > lower, ndtr(upper) - ndtr(lower), np.exp(-(lower**2) / 2))


def pick(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a level for each row of chances, which needn't add up to 1."""
    return (chances / rng.exponential(size=chances.shape)).argmax(axis=1)


def as_inputs(schema: ColumnSchema, place: int, values: np.ndarray) -> np.ndarray:
    """Return a column's values as (inputs, rows)."""
    if place in schema.slots:
        chosen = schema.slots[place][values.astype(int)]
        return np.flatnonzero(schema.owners == place)[:, None] == chosen
    return interval_means(*schema.described[place].to_normal(values)).clip(-WILD, WILD)[None]
