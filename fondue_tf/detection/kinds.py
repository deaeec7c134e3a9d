"""Deciding whether a column holds numbers, the steps of a scale, or categories.

The user's word comes first, then what the file declares, and only then what the cells suggest.
"""

import collections
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fondue_tf.data.column_spec import ColumnSpec
from fondue_tf.data.grid import GridColumn
from fondue_tf.data.names import flag
from fondue_tf.data.number_format import NumberFormat
from fondue_tf.data.options import ReadOptions
from fondue_tf.data.strings import category_key, missing_among, normalize, spell
from fondue_tf.data.table_spec import TableSpec
from fondue_tf.detection import scales, screening
from fondue_tf.detection.candidate import Candidate
from fondue_tf.detection.numbers import SMALL_CATEGORY, find_formats
from fondue_tf.detection.selection import Selection
from fondue_tf.errors import DataError, listing, warn
from fondue_tf.records import limits

_BATTERY = 3  # Value labels shared by this many columns are the steps of a rating scale.


def propose(
    chosen: Selection, options: ReadOptions, separator: str | None
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the chosen inputs and covariates, each with its kind."""
    columns = chosen.inputs + chosen.covariates
    given = TableSpec(na_values=options.na_values or ())
    missing = {column.name: given.marks_of_missing(column.name) for column in columns}
    may_be_numbers = [
        column
        for column in columns
        if chosen.kinds.get(column.name, "category" if column.is_categorical else "") != "category"
    ]
    formats = find_formats(may_be_numbers, missing, options.decimal, separator)
    batteries = collections.Counter(str(column.labels) for column in columns if column.labels)

    def proposed(column: GridColumn, role: str) -> Candidate:
        name = column.name
        spec = ColumnSpec(
            name,
            role,
            kind=chosen.kinds.get(name),
            vector=column.vector,
            is_included=name in chosen.included,
            is_kind_given=name in chosen.kinds,
        )
        blank = Candidate(column, spec, missing[name])
        is_battery = batteries[str(column.labels)] >= _BATTERY
        return _as_declared(blank, is_battery) or _by_cells(blank, formats.get(name), columns)

    found = [proposed(column, "input") for column in chosen.inputs]
    found += [proposed(column, "covariate") for column in chosen.covariates]
    found = scales.with_scales(found, options.levels or (), chosen.kinds)
    found = [_as_given(each, chosen.kinds.get(each.name)) for each in found]
    return found[: len(chosen.inputs)], found[len(chosen.inputs) :]


def _as_given(column: Candidate, kind: str | None) -> Candidate:
    """Apply the kind that the user gave, and refuse one that the column's cells don't allow."""
    if kind is None:
        return column
    if column.levels and kind != "category":
        raise DataError(
            f"--kinds makes {column.name!r} {kind}, but it holds text such as "
            f"{column.levels[-1]!r}. Give the order of its words with --levels, write them as "
            "numbers, or make it a category."
        )
    return column.but(kind=kind, reason=f"--kinds makes it {kind}.", undo=None)


def as_category(blank: Candidate, reason: str = "", not_missing: Sequence[str] = ()) -> Candidate:
    """Make each distinct cell a level: numbers in rising order, and then words."""
    column = blank.cells
    cells = [cell.strip() for cell in column.distinct.cells]
    usual = {""} if column.is_categorical else missing_among(cells) - set(not_missing)
    marks = set(map(category_key, blank.missing))
    keys = {cell: category_key(cell) for cell in cells if normalize(cell) not in usual}
    keys = {cell: key for cell, key in keys.items() if key not in marks}
    # Keep exact spellings apart in a declared categorical, and where merging them would leave one
    # level: the genotypes AA, Aa and aa are not a constant.
    if column.is_categorical or len(set(keys.values())) == 1:
        keys = {cell: (*key, cell) for cell, key in keys.items()}
    first: dict[tuple, str] = {}
    for cell, key in keys.items():
        first.setdefault(key, cell)
    places = {key: place for place, key in enumerate(sorted(first))}
    levels = tuple(first[key] for key in places)
    spellings = tuple((cell, places[key]) for cell, key in keys.items() if cell != first[key])
    return blank.but(kind="category", levels=levels, spellings=spellings, reason=reason)


def check_levels(candidate: Candidate, most: int = limits.MAX_CATEGORIES) -> None:
    """Refuse over `most` categories, and say which spellings are one category."""
    name, levels = candidate.name, candidate.levels
    if not levels:
        return
    if spellings := candidate.spec.spellings:
        pairs = listing([f"{cell!r} as {levels[place]!r}" for cell, place in spellings])
        warn(
            f"In column {name!r}, read similar spellings as one category{{cells}}. If they are "
            "different categories, rename them.",
            cells=f": {pairs}",
        )
    remedy = "Leave it out, or group its values."
    limits.check_limit(len(levels), most, f"values in {name!r}", remedy)
    is_declared = candidate.cells.is_categorical or candidate.spec.codes
    if len(set(map(category_key, levels))) < len(levels) and not is_declared:
        warn(
            f"In column {name!r}, read similar spellings as different categories{{cells}}. If "
            "they are one, spell them alike.",
            cells=f": {listing(list(map(repr, levels)))}",
        )


def _as_declared(blank: Candidate, is_battery: bool) -> Candidate | None:
    """Follow the levels, labels and measure that a file declares, if it has any."""
    column, kind = blank.cells, blank.spec.kind
    if column.levels is not None:
        is_scale = column.measure == "ordinal" and len(column.levels) <= SMALL_CATEGORY
        if not is_scale or kind not in (None, "ordered"):
            return None
        levels = list(dict.fromkeys(level.strip() for level in column.levels))
        undo = flag("kinds", f"{blank.name}:category")
        return scales.as_steps(blank, levels, "The file declares the order of its levels.", undo)
    if column.numbers is None or not (column.labels or column.measure in ("nominal", "ordinal")):
        return None
    seen = np.unique(blank.present)
    is_small = len(seen) <= SMALL_CATEGORY
    if kind or column.measure:
        is_nominal = (kind or column.measure) in ("category", "nominal")
        # SPSS calls a column nominal unless told otherwise, even one of ages with one label.
        is_category = is_nominal and bool(kind or is_small or _are_labelled(seen, column))
        reason = f"The file declares it {column.measure}."
    else:
        is_category = not is_battery and _are_labelled(seen, column)
        reason = "The file has a label for each of its values."
    if is_category:
        labelled = _with_labels(blank, seen.tolist())
        undo = flag("kinds", f"{blank.name}:ordered")
        return labelled.but(kind="category", reason=reason, undo=undo)
    labelled = _with_labels(blank, sorted(code for code, label in column.labels.items() if label))
    non_answers = () if blank.spec.is_included else _non_answers(labelled.spec)
    if column.measure == "ordinal" and is_small:
        undo = flag("kinds", f"{blank.name}:category")
        labelled = labelled.but(kind=kind or "ordered", reason=reason, undo=undo)
    return labelled.but(found_codes=tuple(code for code in non_answers if code is not None))


def _are_labelled(values: np.ndarray, column: GridColumn) -> bool:
    return all(column.labels.get(value) for value in values.tolist())


def _with_labels(blank: Candidate, codes: list[float]) -> Candidate:
    """Name each code by its label, adding the code itself where labels are duplicated."""
    labels = [blank.cells.labels.get(code) or spell(code) for code in codes]
    uses = collections.Counter(labels)
    levels = tuple(
        label if uses[label] == 1 else f"{label} ({spell(code)})"
        for code, label in zip(codes, labels, strict=True)
    )
    return blank.but(levels=levels, codes=tuple(map(float, codes)))


def _non_answers(spec: ColumnSpec) -> list[float | None]:
    pairs = zip(spec.codes, spec.levels, strict=True)
    return [code for code, level in pairs if scales.is_non_answer(level)]


def _by_cells(blank: Candidate, found: NumberFormat | None, columns: list[GridColumn]) -> Candidate:
    """Read a column as numbers if `found` is their format, unless they only name categories."""
    name, kind = blank.name, blank.spec.kind
    if found is not None:
        numbers = blank.but(format=found)
        if kind or not (reason := screening.why_numbered(numbers)):
            return numbers
        return as_category(blank, reason).but(undo=flag("kinds", f"{name}:real"))
    reason = "The file declares it a category." if blank.cells.is_categorical else "It holds text."
    return as_category(blank, reason, ["na"] if _is_na_a_code(blank, columns) else [])


def _is_na_a_code(blank: Candidate, columns: list[GridColumn]) -> bool:
    """Tell whether a column's NA is a real code, such as Namibia's, and not a missing value.

    The evidence is how the rest of the table marks missing values.
    """

    def has(each: GridColumn, cell: str) -> bool:
        return pc.index(each.cells, pa.scalar(cell)).as_py() >= 0

    def has_two_letters(each: GridColumn) -> bool:
        cells = {cell.strip() for cell in each.distinct.cells} - {"", "NA"}
        return bool(cells) and all(re.fullmatch("[A-Z]{2}", cell) for cell in cells)

    column = blank.cells
    if column.is_categorical or "na" in blank.missing or not has(column, "NA"):
        return False
    if not has_two_letters(column):
        return False
    if blank.spec.is_included or has(column, ""):
        return True
    if any(has(other, "NA") and not has_two_letters(other) for other in columns):
        return False
    is_id = len(column.distinct.cells) == len(column)  # Every row has a code of its own.
    if is_id or any(has(other, "") for other in columns):
        return True
    raise DataError(
        f"Column {column.name!r} has NA among other codes of two letters. If that marks a missing "
        f"value, pass --na_values=NA. If it is a code, pass {flag('include', column.name)}."
    )
