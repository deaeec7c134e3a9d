"""Judges what is guessed about a real table against labels that were made from its manual."""

import csv
import dataclasses
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fondue_tf import load_data
from fondue_tf.data.dataset import Dataset
from fondue_tf.datasets.inspection import inspection_of
from fondue_tf.datasets.splitting import Splitter
from fondue_tf.detection.derived import find_derived
from fondue_tf.errors import FondueError
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.records.inspection import Inspection

_MODELLED = ("input", "derived", "constant")
_FLAG = re.compile(r'--(include|exclude|na_values|decimal|weights|header_row)=((?:"[^"]*"|\S)+)')
_MOST_REFUSALS = 30  # in a row, for one table
_GAPS = 0.05  # of the cells
_NEXT_TO_NONE = 0.01  # of the rows, which may break a rule
_MANY_LEVELS = 20  # An id with fewer values does no harm as a category.
_MEASURED = 0.3  # the correlation of ranks with another column that shows a column to be measured
_RENAMED = 3  # columns of each table
_NAMES = ("x_per_unit", "school")


@dataclasses.dataclass
class Verdict:
    """What went wrong on one table, in a few words each.

    Attributes:
        refused_wrongly: The message, if a table was refused that holds nothing odd.
        dead_end: The message, if following the flags of its refusals doesn't get it read.
        moved_by_gaps: How the choice of groups or time changed when some cells were emptied.
        lost_by_name: The measured columns that left the model when they were renamed.
        rules: Every derived column with its rule, for a reader to judge.
    """

    harms: list[str] = dataclasses.field(default_factory=list)
    misses: list[str] = dataclasses.field(default_factory=list)
    refused_wrongly: str | None = None
    dead_end: str | None = None
    moved_by_gaps: str | None = None
    lost_by_name: list[str] = dataclasses.field(default_factory=list)
    rules: list[str] = dataclasses.field(default_factory=list)
    seconds: float = 0.0


class _Decided(NamedTuple):
    data: Dataset
    splitter: Splitter
    schema: ColumnSchema
    inspection: Inspection


def judge(path: Path, label: dict[str, Any], folder: Path, *, vary: bool = True) -> Verdict:
    """Judge one table. `vary` also tries it with gaps and with other names, in `folder`."""
    verdict = Verdict()
    began = time.process_time()
    try:
        decided = _decide(path)
    except FondueError as error:
        verdict.seconds = time.process_time() - began
        if not label["odd"]:
            verdict.refused_wrongly = str(error)
            verdict.harms.append("refused")
        verdict.dead_end = _follow_flags(path, str(error))
        return verdict
    verdict.seconds = time.process_time() - began
    _judge_columns(decided, label, verdict)
    _judge_rows(decided, label, verdict)
    if vary:
        with path.open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))
        verdict.moved_by_gaps = _moved_by_gaps(decided, rows, folder)
        verdict.lost_by_name = _lost_by_name(decided, label, rows, folder)
    return verdict


def _decide(path: Path) -> _Decided:
    data = load_data(path)
    splitter = Splitter.of(data, 0)
    training = splitter.split()[0]
    schema = ColumnSchema.fit(training, find_derived(training.data))
    return _Decided(data, splitter, schema, inspection_of(splitter, schema))


def _judge_columns(decided: _Decided, label: dict[str, Any], verdict: Verdict) -> None:
    data, spec = decided.data, decided.schema.spec
    assert spec is not None
    for column in decided.inspection.columns:
        name = column.name
        is_text = name in data.categories or data.aside.get(name, np.empty(0)).dtype == object
        if name in label["ids"]:
            is_small = is_text and len(data.categories.get(name, ())) <= _MANY_LEVELS
            if column.role == "input" and not is_small:
                verdict.misses.append(f"the id {name} is modelled")
        elif name not in label["either"] and column.role not in _MODELLED:
            has_no_values = column.reason.startswith(("It has no value", "It has one value"))
            if not (has_no_values or (column.role == "group" and is_text)):
                verdict.harms.append(f"{name} left the model as {column.role}")
        if spec[name].found_codes and not (label["odd"] or spec[name].in_words):
            verdict.harms.append(f"{spec[name].found_codes} is read as missing in {name}")
    verdict.rules = [f"{row['name']} = {row['rule']}" for row in decided.inspection.derived]
    for name, breach in decided.schema.breaches(decided.splitter.data.whole()).items():
        if np.mean(breach > 1) > _NEXT_TO_NONE:
            verdict.harms.append(f"{np.mean(breach > 1):.0%} of the rows break the rule of {name}")


def _judge_rows(decided: _Decided, label: dict[str, Any], verdict: Verdict) -> None:
    used = np.unique(np.concatenate([part.rows for part in decided.splitter.split()]))
    if dropped := len(decided.data.with_values().rows) - len(used):
        verdict.harms.append(f"{dropped} rows are dropped")
    if decided.splitter.held_out_by.kind == "rows":
        if label["groups"]:
            verdict.misses.append(f"the groups of {label['groups'][0]} are missed")
        elif label["ordered"]:
            verdict.misses.append("the order is missed")


def _follow_flags(path: Path, message: str) -> str | None:
    """Try each flag that a refusal names, and then the first of any later refusal's."""
    for first in _FLAG.findall(message):
        options: dict[str, Any] = {}
        flags, said = [first], message
        for _ in range(_MOST_REFUSALS):
            option, value = flags[0]
            value = value.removesuffix(".") if value != "." else value
            is_list = option in ("include", "exclude", "na_values") and option in options
            options[option] = f"{options[option]},{value}" if is_list else value
            try:
                load_data(path, **options)
                break
            except FondueError as error:
                if str(error) == said or not (flags := _FLAG.findall(said := str(error))):
                    return f"--{first[0]}={first[1]} leads to: {error}"
    return None


def _moved_by_gaps(decided: _Decided, rows: list[list[str]], folder: Path) -> str | None:
    cells = np.array(rows[1:], object)
    cells[np.random.default_rng(0).random(cells.shape) < _GAPS] = ""
    before = decided.splitter.held_out_by
    try:
        after = Splitter.of(load_data(_write([rows[0], *cells.tolist()], folder)), 0).held_out_by
    except FondueError as error:
        return str(error)
    if (before.kind, before.column) == (after.kind, after.column):
        return None
    return f"{before.kind} {before.column} became {after.kind} {after.column}"


def _lost_by_name(
    decided: _Decided, label: dict[str, Any], rows: list[list[str]], folder: Path
) -> list[str]:
    """Rename some whole-numbered measurements that other columns rise or fall with."""
    import pandas as pd

    data = decided.splitter.data
    table = pd.DataFrame(data.inputs, columns=data.columns).drop(columns=list(data.categories))
    related = table.iloc[:, :60].rank().corr().abs()
    related = related.mask(np.eye(len(related), dtype=bool)).max()
    measured = [
        name
        for name in related.index[related > _MEASURED]
        if name not in (*label["ids"], *label["either"]) and not (table[name] % 1 > 0).any()
    ]
    measured = sorted(measured, key=lambda name: -min(table[name].nunique(), 100))[:_RENAMED]
    lost = []
    for name, new in zip(measured, _NAMES[::-1] * _RENAMED, strict=False):
        if name in rows[0] and new not in rows[0]:
            header = [new if cell == name else cell for cell in rows[0]]
            try:
                kept = Splitter.of(load_data(_write([header, *rows[1:]], folder)), 0).data.columns
            except FondueError:
                kept = ()
            if new not in (kept or ()):
                lost.append(f"{name} as {new}")
    return lost


def _write(rows: list[list[str]], folder: Path) -> Path:
    with (folder / "varied.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder / "varied.csv"
