"""Which columns are ids, categories and constants."""

import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

N = 300
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 3)).round(3), columns=list("abc"))
ITEMS = pd.DataFrame(RNG.integers(1, 6, (N, 6))).add_prefix("q")
SIZES = RNG.choice(["small", "large"], N)


def first(name, values):
    return pd.concat([pd.Series(values, name=name), FRAME], axis=1)


@pytest.mark.parametrize("name", ["respid", "case", "order no"])
def test_sorted_distinct_whole_numbers_in_the_first_column_are_ids(read, name):
    data = read(first(name, np.sort(RNG.choice(10**6, N, replace=False))))
    assert (data.columns, data.id_column) == (tuple("abc"), name)


def test_several_choices_in_a_cell_are_a_category_and_half_points_are_not(read):
    options = ("1", "2", "3", "1,2", "1,3", "2,3")
    assert read(ITEMS.assign(x=RNG.choice(options, N))).categories == {"x": options}
    stars = RNG.integers(2, 11, N) / 2
    data = read(ITEMS.assign(x=[f"{star:g}".replace(".", ",") for star in stars]))
    np.testing.assert_array_equal(data.inputs[:, -1], stars)


@pytest.mark.parametrize("sites", [3, 30, 600])
def test_a_covariate_that_numbers_batches_is_a_category(sites):
    rows = np.arange(3000)
    frame = pd.DataFrame({"x": RNG.normal(size=3000), "site": rows % sites, "age": 20 + rows % 47})
    told = load_data(frame, covariates="site,age").covariates
    assert told.categories == {"site": tuple(map(str, range(sites)))}
    np.testing.assert_array_equal(told.inputs, frame[["site", "age"]])


@pytest.mark.parametrize(
    "labels", [(2, 10, 30), ("1.1", "1.10"), ("2024-01", "2024-02"), ("-", "EU", "NA")], ids=str
)
def test_a_categorical_is_a_category_whatever_its_labels(labels):
    codes = RNG.integers(0, len(labels), N)
    data = load_data(FRAME.assign(x=pd.Categorical.from_codes(codes, labels)))
    assert data.categories == {"x": tuple(map(str, labels))}
    np.testing.assert_array_equal(data.inputs[:, 3], codes)


def test_codes_with_leading_zeros_are_a_category(read):
    codes = ("002", "010", "135")
    assert read(FRAME.assign(x=RNG.choice(codes, N))).categories == {"x": codes}


def test_only_a_label_is_kept_and_no_single_note_is_a_constant(read):
    frame = FRAME.assign(size=SIZES, unit="kg", note=["rang her mother", *[None] * (N - 1)])
    data = read(frame, exclude="size")
    assert (data.labels, data.spec.constants) == (None, {"unit": "kg"})
    assert data.aside["size"].tolist() == SIZES.tolist()
    data = read(frame, label="size")
    assert (data.columns, data.labels.tolist()) == (tuple("abc"), SIZES.tolist())
