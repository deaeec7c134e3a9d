"""What holds for any table that loads, on generated tables and on real ones."""

import csv

import numpy as np
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

from fondue_tf.data.grid import GridColumn, as_text
from fondue_tf.data.number_format import NumberFormat
from fondue_tf.data.spelling import spelled_like
from fondue_tf.errors import DataError
from tests.tables_study.properties import PROPERTIES, Subject, failure_of

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

SWAP = str.maketrans(".,", ",.")
# Each writes a number with some decimals as some table would.
STYLES = {
    "fixed": lambda x, d: f"{x:.{d}f}",
    "trimmed": lambda x, d: f"{round(x, d):.12g}",
    "full": lambda x, d: repr(x),
    "thousands": lambda x, d: f"{x:,.{d}f}",
    "spaced": lambda x, d: f"{x:,.{d}f}".replace(",", "\u202f"),
    "exponent": lambda x, d: f"{x:.{d}E}",
    "signed": lambda x, d: f"{x:+.{d}f}",
    "brackets": lambda x, d: f"({-x:.{d}f})" if x < 0 else f"{x:.{d}f}",
    "minus last": lambda x, d: f"{-x:.{d}f}-" if x < 0 else f"{x:.{d}f}",
    "percent": lambda x, d: f"{x:.{d}f}%",
    "area": lambda x, d: f"{x:.{d}f} m2",
    "dollars": lambda x, d: f"{'-' * (x < 0)}${abs(x):,.{d}f}",
    "limits": lambda x, d: f"<{1:.{d}f}" if abs(x) < 1 else f"{abs(x):.{d}f}",
    "one fraction": lambda x, d: f"{round(x)}.3" if round(x) % 9 == 4 else f"{round(x)}",
    "truth": lambda x, d: str(x > 0).upper(),
}
LEVELS = [
    ("good", "average", "poor"),
    ("1", "2", "3+"),
    ("002", "010", "135"),
    ("South", "south ", "north"),
    ("none", "mild", "=bad"),
    ("AA", "Aa", "aa"),
    ("partial", "total", "a, b"),
]
NUMBERS = st.tuples(st.sampled_from(sorted(STYLES)), st.integers(0, 4), st.integers(-1, 5))


@st.composite
def tables(draw):
    """Return the rows of a file, and its separator."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    size = draw(st.integers(25, 60))
    separator, has_commas = draw(
        st.sampled_from([(",", False), (";", True), ("\t", True), ("\t", False), ("|", False)])
    )
    columns = {"name": [f"S{row:03}" for row in range(size)]}
    for number, (style, digits, power) in enumerate(
        draw(st.lists(NUMBERS, min_size=2, max_size=4))
    ):
        values = (rng.normal(size=size) + rng.choice([0, 4])) * 10.0**power
        cells = [STYLES[style](value, digits) for value in values.tolist()]
        columns[f"x {number}"] = [cell.translate(SWAP) for cell in cells] if has_commas else cells
    for number, levels in enumerate(draw(st.lists(st.sampled_from(LEVELS), max_size=2))):
        columns[f"kind_{number}"] = rng.choice(levels, size).tolist()
    cells = np.array(list(columns.values()), object).T
    is_gap = rng.random(cells.shape) < draw(st.sampled_from([0, 0.1]))
    cells[:, 1:][is_gap[:, 1:]] = draw(st.sampled_from(["", "NA", "?"]))
    is_number = [name[0] == "x" for name in columns]
    above = [["units" if each else "" for each in is_number]] * draw(st.booleans())
    below = draw(
        st.sampled_from(
            [
                [],
                [[""] * len(columns)] * 2,
                [["Total", *("7" if each else "" for each in is_number[1:])]],
                [["Mean", *("7" if each else "" for each in is_number[1:])], ["Source: our own"]],
            ]
        )
    )
    return [list(columns), *above, *cells.tolist(), *below], separator


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(tables())
def test_a_generated_table_has_every_property(tmp_path_factory, table):
    rows, separator = table
    folder = tmp_path_factory.mktemp("table")
    with (folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    try:
        subject = Subject(folder / "t.csv", folder)
    except DataError:
        reject()  # as when every 1,234 could be a fraction or thousands
    for check in PROPERTIES:
        assert failure_of(check, subject) is None


@settings(max_examples=300)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30),
    st.sampled_from(sorted(STYLES.keys() - {"limits"})),
    st.integers(0, 6),
    st.sampled_from(".,"),
)
def test_a_format_writes_any_of_its_own_numbers_so_that_it_reads_back(values, style, digits, mark):
    cells = [STYLES[style](value, digits) for value in values]
    column = GridColumn("x", as_text([c.translate(SWAP) if mark == "," else c for c in cells]))
    own = NumberFormat(mark, unit=None).parse(column)
    if own.is_word is not None or not np.isfinite(own.numbers).all():
        reject()
    found = spelled_like(NumberFormat(mark, unit=None), column, own.numbers)
    written = GridColumn("x", as_text(found.format(own.numbers)))
    np.testing.assert_array_equal(found.parse(written).numbers, own.numbers)


@pytest.mark.parametrize("name", ["bfi", "epi", "credit_data", "holzinger"])
def test_a_real_table_has_every_property(real_data, tmp_path, name):
    subject = Subject(real_data(f"tables/{name}.csv"), tmp_path)
    for check in PROPERTIES:
        assert failure_of(check, subject) is None


def test_the_checks_fail_on_a_writer_that_corrupts_numbers(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text("a,b\n" + "".join(f"{n % 7}.2,{n % 5}.1\n" for n in range(40)))
    subject = Subject(tmp_path / "t.csv", tmp_path)
    monkeypatch.setattr(NumberFormat, "_cell", lambda _, number: f"{number:.1f}.2")
    assert failure_of(Subject.numbers_read_back, subject)
    assert failure_of(Subject.outputs_load_again, subject)
