"""Rows that are no samples: totals, and a second row of the header."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf.errors import DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 300
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
ITEMS = pd.DataFrame(RNG.integers(1, 6, (N, 6))).add_prefix("q")


@pytest.mark.parametrize("label", ["Subtotal", "{} Total", "SUB-TOTAL:", "Total {}"])
def test_subtotals_that_add_up_are_left_out(read, label):
    frame = FRAME.set_axis(pd.Index(np.repeat(["N", "S", "W"], N // 3), name="region"))
    blocks = [
        pd.concat([block, block.sum().round(3).to_frame(label.format(name)).T])
        for name, block in frame.groupby("region")
    ]
    with pytest.warns(DataWarning, match="add up others: 3, from data row 101"):
        data = read(pd.concat(blocks).rename_axis("region").reset_index())
    assert data.fingerprint == read(frame.reset_index()).fingerprint
    assert data.positions[99:101].tolist() == data.ids[99:101].tolist() == [99, 101]


def test_a_last_row_of_sums_needs_no_label(read):
    np.testing.assert_array_equal(read(pd.concat([FRAME, FRAME.sum().to_frame().T])).inputs, FRAME)


@pytest.mark.parametrize("has_ids", [True, False])
def test_two_header_rows_above_words(read, has_ids):
    words = ITEMS.map(["", "No", "Seldom", "At times", "Often", "Yes"].__getitem__)
    text = "Topic A,,,Topic B,,\n" + words.to_csv(index=False)
    if has_ids:
        ids = ["Respondent ID", "", *map(str, RNG.integers(10**10, 10**11, N))]
        text = "".join(f"{n},{line}\n" for n, line in zip(ids, text.splitlines(), strict=True))
    data = read(text)
    assert data.fingerprint == read(words).fingerprint
    assert data.id_column == ("Respondent ID" if has_ids else None)
