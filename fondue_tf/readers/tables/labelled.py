"""The files of SPSS, Stata and SAS, with the labels, measures and dates that they declare."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from fondue_tf.data.grid import Grid
from fondue_tf.data.memory import check_memory
from fondue_tf.data.options import TABLE, ReadOptions
from fondue_tf.errors import DataError
from fondue_tf.readers.tables.frames import from_frame

_FUNCTIONS = {".zsav": "read_sav", ".xpt": "read_xport"}
_MEASURES = ("nominal", "ordinal", "scale")
_STATA_AND_SAS_START = np.datetime64("1960-01-01", "ms")
_SPSS_START = np.datetime64("1582-10-14", "ms")
_DAY = 86_400_000  # milliseconds
# How many months each step of a Stata date is.
_STATA_MONTHS = {"m": 1, "q": 3, "h": 6}
_STATA_DATE = re.compile(r"%-?(?:t(?P<step>[cCdwmqhy])|d)")
_SAS_DATETIME = re.compile(r"DATETIME|DATEAMPM|[EB]8601D[TNZ]|NLDATM|MDYAMPM|DT[A-Z]")
_SAS_DATE = re.compile(
    r"DATE|DDMMYY|MMDDYY|YYMM|MMYY|MONYY|YYMON|YYQ|WEEKDAT|WORDDAT|JULIAN|[EB]8601DA|NLDATE|YEAR"
)
_SPSS_DATE = re.compile(r"[AEJS]?DATE|MOYR|QYR|WKYR|YMDHMS")


def read_labelled(path: Path, options: ReadOptions) -> Grid:
    """Read a file of SPSS, Stata or SAS. What it declares as missing is missing."""
    options.allow(path.name, *TABLE, "encoding")
    check_memory(24 * path.stat().st_size, path)
    suffix = path.suffix.lower()
    read = getattr(pyreadstat, _FUNCTIONS.get(suffix, f"read_{suffix[1:]}"))
    try:
        frame, about = read(path, **{"encoding": options.encoding} if options.encoding else {})
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, TypeError) as error:
        raise DataError(
            f"Can't read {path} ({error}). Save it again, or as .csv. If its letters are the "
            "cause, name their encoding, as in --encoding=cp1251."
        ) from error
    for name, declared in about.original_variable_types.items():
        is_left = (
            declared and frame[name].dtype.kind in "iuf"
        )  # pyreadstat knows only some formats.
        if is_left and (dates := _as_dates(frame[name], declared, suffix)) is not None:
            frame[name] = dates
    grid = from_frame(frame, options.without("encoding"), path.name)
    for column in grid.columns:
        labels = about.variable_value_labels.get(column.name, {})
        # Skip the labels of Stata's missing codes, such as .a, whose cells are already missing.
        column.labels = {k: v.strip() for k, v in labels.items() if not isinstance(k, str)}
        if column.numbers is not None and about.variable_measure.get(column.name) in _MEASURES:
            column.measure = about.variable_measure[column.name]
    return grid


def _as_dates(numbers: pd.Series, declared: str, suffix: str) -> np.ndarray | None:
    """Return the dates that some numbers stand for, or None if their format isn't one of dates."""
    steps = numbers.to_numpy(float)
    if suffix in (".sav", ".zsav", ".por"):
        return _after(_SPSS_START, steps * 1_000) if _SPSS_DATE.match(declared) else None
    if suffix != ".dta":
        if _SAS_DATETIME.match(declared):
            return _after(_STATA_AND_SAS_START, steps * 1_000)
        return _after(_STATA_AND_SAS_START, steps * _DAY) if _SAS_DATE.match(declared) else None
    if not (match := _STATA_DATE.match(declared)):
        return None
    step = (match["step"] or "d").lower()
    if step in "cd":
        return _after(_STATA_AND_SAS_START, steps * (_DAY if step == "d" else 1))
    if step == "w":  # Stata's years have 52 weeks.
        return _after(_after_months(steps // 52 * 12), steps % 52 * 7 * _DAY)
    return _after_months((steps - 1960) * 12 if step == "y" else steps * _STATA_MONTHS[step])


def _after(start: np.ndarray | np.datetime64, milliseconds: np.ndarray) -> np.ndarray:
    return start + np.rint(milliseconds).astype("timedelta64[ms]")


def _after_months(months: np.ndarray) -> np.ndarray:
    return (np.datetime64("1960-01") + months.astype("timedelta64[M]")).astype("datetime64[ms]")
