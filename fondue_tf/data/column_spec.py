"""What was decided about one column, and how that is applied to its cells."""

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from fondue_tf.data.number_format import NumberFormat, Parsed
from fondue_tf.data.privacy import RARE
from fondue_tf.data.strings import MISSING_VALUES, category_key, match_levels, spell
from fondue_tf.records.base import SparseRecord

if TYPE_CHECKING:
    from fondue_tf.data.decimal_marks import Mark
    from fondue_tf.data.grid import GridColumn

_MISSING_KEYS = frozenset(map(category_key, MISSING_VALUES))
_SAME = 1e-14  # The relative tolerance within which a number equals a missing-value code.


class TableColumn(NamedTuple):
    """A column that has been read.

    Attributes:
        numbers: Its values, with NaN for a gap. A category's are positions among its `levels`.
        censored: −1 where a number is only a limit that the true value lies below, 1 for above,
            and otherwise 0. It is None if there is no such cell.
    """

    numbers: np.ndarray
    levels: tuple[str, ...] = ()
    censored: np.ndarray | None = None

    def coded_as(self, levels: tuple[str, ...]) -> np.ndarray:
        """Return each row's position in `levels`, or NaN if its value isn't among them."""
        if self.levels:
            words = self.levels
            index = np.nan_to_num(self.numbers, nan=-1).astype(int)
        else:
            distinct, index = np.unique(self.numbers, return_inverse=True)
            words = tuple(map(spell, distinct))
        return np.array([*match_levels(words, levels), None], float)[index]


@dataclass(frozen=True)
class ColumnSpec(SparseRecord):
    """The part that a column plays, and how its cells are read and written.

    Attributes:
        role: `input`, `derived`, `covariate`, `group`, `time`, `id`, `label`, `weight`,
            `constant` or `unused`.
        kind: `real`, `ordered` or `category`. None leaves it to be judged from the values.
        reason: Why it has its role and kind, as a sentence. It quotes no cell.
        undo: A flag that undoes what was guessed, or None if nothing was.
        format: How its numbers are written.
        levels: The categories in their order, or the words that stand for the steps of a scale.
        codes: The number that stands for each level, in a labelled file or on a scale.
        spellings: Other ways to write a level, each with that level's position.
        in_words: Whether the steps of its scale are written as words, and not as their codes.
        found_codes: The numbers that were found to mark a missing value in it.
        expected_codes: Missing-value codes found in other columns, which apply to this one too.
        value: A constant column's value as text, or None if new data is expected to change it.
        total_label: A pattern for the cells that mark their row as a total, or "".
        vector: The name of the column of vectors that it is one element of.
        is_included: Whether the user asked for it to be used as it is written.
        is_kind_given: Whether the user gave its kind.
    """

    name: str
    role: str = "input"
    kind: str | None = None
    reason: str = ""
    undo: str | None = None
    format: NumberFormat = NumberFormat()
    levels: tuple[str, ...] = ()
    codes: tuple[float | None, ...] = ()
    spellings: tuple[tuple[str, int], ...] = ()
    in_words: bool = False
    found_codes: tuple[float, ...] = ()
    expected_codes: tuple[float, ...] = ()
    value: str | None = None
    total_label: str = ""
    vector: str | None = None
    is_included: bool = False
    is_kind_given: bool = False

    @classmethod
    def plain(cls, name: str, levels: tuple[str, ...] = (), role: str = "input") -> Self:
        """Return the spec of a column of which only the name and any categories are known."""
        return cls(name, role, "category" if levels else None, levels=levels)

    @property
    def is_category(self) -> bool:
        return self.kind == "category" and bool(self.levels)

    @property
    def holds_words(self) -> bool:
        """Whether its cells are read and written as its levels, and not as numbers."""
        return self.is_category or self.in_words

    def set_aside(self, role: str, reason: str, undo: str | None = None) -> "ColumnSpec":
        """Return a spec that leaves this column out of the model and stores none of its values."""
        blank = ColumnSpec(self.name, vector=self.vector, total_label=self.total_label)
        return dataclasses.replace(blank, role=role, reason=reason, undo=undo)

    def with_levels(self, levels: tuple[str, ...]) -> Self:
        """Return the spec with new `levels`, dropping the codes and spellings of the rare ones."""
        is_named = [level != RARE for level in levels]
        codes = [code if named else None for code, named in zip(self.codes, is_named, strict=False)]
        spellings = [(cell, place) for cell, place in self.spellings if is_named[place]]
        return dataclasses.replace(
            self, levels=levels, codes=tuple(codes), spellings=tuple(spellings)
        )

    def read_category(self, column: "GridColumn", missing: frozenset[str]) -> TableColumn:
        """Read a categorical column. Unknown values become new levels, after the spec's levels."""
        levels = list(self.levels)
        unseen: dict[tuple, int] = {}
        places = self._places(column, missing)
        for at in np.flatnonzero(places == -1):
            word = column.words[at].strip()
            places[at] = unseen.setdefault(category_key(word), len(levels))
            if places[at] == len(levels):
                levels.append(word)
        return TableColumn(places[column.distinct.places], tuple(levels))

    def read_numbers(
        self, column: "GridColumn", missing: frozenset[str], mark: "Mark | None" = None
    ) -> Parsed:
        """Read a column of numbers, or the steps of a scale."""
        if self.in_words:
            parsed = self._read_steps(column, missing)
        else:
            parsed = self.format.parse(column, missing, mark)
        if self.codes and not self.in_words and column.untyped is not None:
            # A labelled file may have been saved with its labels, even one such as "None".
            steps = self._read_steps(column, missing)
            numbers = np.where(np.isnan(parsed.numbers), steps.numbers, parsed.numbers)
            is_word = None if parsed.is_word is None else parsed.is_word & np.asarray(steps.is_word)
            parsed = parsed._replace(numbers=numbers, is_word=is_word)
        numbers = parsed.numbers
        for code in self.numbers_missing(missing):
            numbers = np.where(np.isclose(numbers, code, _SAME, 0), np.nan, numbers)
        return parsed._replace(numbers=numbers)

    def numbers_missing(self, missing: frozenset[str]) -> list[float]:
        """Return the missing-value codes: the column's, and any numbers in the user's `missing`."""
        codes = [*self.found_codes, *self.expected_codes]
        for word in sorted(missing):  # -9999 also stands for -9999.0
            with contextlib.suppress(ValueError):
                codes.append(float(word))
        return codes

    def places_of(self, numbers: np.ndarray) -> np.ndarray:
        """Return the position of each number's level. On a scale, that is the nearest step."""
        if self.is_category:
            return np.nan_to_num(numbers).astype(int)
        steps = np.array(self.codes, float)
        steps[np.isin(steps, self.found_codes)] = np.inf
        return np.abs(np.nan_to_num(numbers)[:, None] - steps).argmin(axis=1)

    def as_words(self, numbers: np.ndarray) -> list[str]:
        """Return the name of each number's level, or "" for a missing value."""
        words = np.array(self.levels, object)[self.places_of(numbers)]
        return np.where(np.isnan(numbers), "", words).tolist()

    def write(self, numbers: np.ndarray) -> list[str]:
        """Format numbers as cells of this column, which reading turns back into those numbers."""
        return self.as_words(numbers) if self.holds_words else self.format.format(numbers)

    def _read_steps(self, column: "GridColumn", missing: frozenset[str]) -> Parsed:
        places = self._places(column, missing)[column.distinct.places]
        steps = np.array([*self.codes, np.nan], float)
        return Parsed(steps[np.nan_to_num(places, nan=-1).astype(int)], is_word=places == -1)

    def _places(self, column: "GridColumn", missing: frozenset[str]) -> np.ndarray:
        """Return each distinct cell's position among the levels: NaN if missing, −1 if unknown.

        A cell is matched by its label first, then by its code, then by its own text.
        """
        cells = column.distinct.cells
        codes = [RARE if code is None else spell(code) for code in self.codes]
        tries = [match_levels(column.words, self.levels)]
        if self.in_words and self.spellings:
            others, steps = zip(*self.spellings, strict=True)
            tries.append([n if n is None else steps[n] for n in match_levels(column.words, others)])
        tries += [match_levels(cells, codes)] if codes else []
        tries += [match_levels(cells, self.levels)] if column.labels else []
        marks = set(map(category_key, missing))
        places = np.full(len(cells), -1.0)
        for at, (cell, word, *found) in enumerate(zip(cells, column.words, *tries, strict=True)):
            place = next((each for each in found if each is not None), None)
            if marks and marks & {category_key(cell), category_key(word)}:
                places[at] = np.nan
            elif place is not None:
                places[at] = place
            elif category_key(cell) in _MISSING_KEYS:
                places[at] = np.nan
        return places
