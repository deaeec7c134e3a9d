import numpy as np
import pandas as pd
import pytest

from fondue_tf import load_data
from fondue_tf.datasets import load_for
from fondue_tf.errors import ConfigError, DataError, DataWarning

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

RNG = np.random.default_rng(0)
N = 60
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(size=N).round(3),
        "Zip Code": RNG.choice([9, 10, 200], N),
        "site": RNG.choice(["north", "south"], N),
        "plate": RNG.integers(1, 4, N),
    }
)


def spelled(data, name):
    codes = data.inputs[:, data.columns.index(name)]
    return [None if np.isnan(code) else data.categories[name][int(code)] for code in codes]


@pytest.mark.parametrize(
    "kinds", ["zip_code:category,plate:ordered", {"zip code": "category", "plate": "ordered"}]
)
def test_kinds_override_what_a_column_looks_like(kinds):
    data = load_data(FRAME, kinds=kinds)
    assert data.kinds == {"Zip Code": "category", "plate": "ordered"}
    assert data.categories["Zip Code"] == ("9", "10", "200")
    assert spelled(data, "Zip Code") == FRAME["Zip Code"].astype(str).tolist()
    assert load_data(FRAME, kinds="x:ordered").fingerprint != load_data(FRAME).fingerprint


def test_a_kind_that_cannot_apply_is_refused():
    with pytest.raises(DataError, match="makes 'site' real, but it holds text"):
        load_data(FRAME, kinds="site:real")
    with pytest.raises(ConfigError, match="Did you mean 'category'"):
        load_data(FRAME, kinds="site:categorical")
    with pytest.raises(DataError, match="no column 'y', which --kinds names"):
        load_data(FRAME, kinds="y:real")


def test_covariates_are_a_table_of_the_same_rows():
    frame = FRAME.assign(x=FRAME.x.mask(FRAME.index == 3))
    data = load_data(frame, covariates="site,plate", missing="drop")
    assert (data.columns, data.spec.missing) == (("x", "Zip Code"), "drop")
    assert spelled(data.covariates, "site") == frame.site.drop(3).tolist()
    assert data.covariates.categories["plate"] == ("1", "2", "3")
    assert data.fingerprint != load_data(frame, exclude="site,plate", missing="drop").fingerprint
    assert not load_data(frame, covariates="plate", kinds="plate:real").covariates.categories


def test_new_data_gets_the_codes_of_training(schema_of):
    levels = {"zip": ("9", "10"), "gene": ("AA", "Aa", "aa"), "site": ("north", "south")}
    frame = pd.DataFrame({name: RNG.choice(each, N) for name, each in levels.items()})
    schema = schema_of(frame, kinds="zip:category", covariates="site")
    new = pd.DataFrame(
        {"SITE": ["South", "north", ""], "gene": ["aa", "Aa", "NA"], "zip": [10.0, 7, None]}
    )
    with pytest.warns(DataWarning, match="'zip' has categories unseen in training.*'7'"):
        data = load_for(schema, new, exclude="label")
    np.testing.assert_array_equal(data.inputs, [[1, 2], [-1, 1], [np.nan, np.nan]])
    assert data.categories == {"zip": levels["zip"], "gene": levels["gene"]}
    assert spelled(data.covariates, "site") == ["south", "north", None]
    with pytest.raises(DataError, match="more than one column 'zip'"):
        load_for(schema, pd.concat([new, new.zip], axis=1))


def test_a_large_category_is_kept_but_ids_and_free_text_are_not():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "town": [f"town {i}" for i in rng.integers(0, 300, 4000)],
            "patient_id": [f"P{i}" for i in rng.integers(0, 300, 4000)],
            "remark": [f"seen {i} times" if i < 400 else "fine" for i in range(4000)],
            "street": [f"street {i}" for i in rng.integers(0, 600, 4000)],
        }
    )
    assert load_data(frame).columns == ("town",)
    with pytest.raises(DataError, match="values in 'street', and the limit is 500"):
        load_data(frame, include="street")


def test_the_date_of_an_export_may_change():
    stamps = {"exported": "2024-01-31", "run date": 45322, "stamp": 20240131, "batch_id": "A7"}
    assert load_data(FRAME.assign(**stamps, volts=1.25)).spec.constants == {"volts": "1.25"}


def test_a_models_new_data_keeps_the_columns_that_may_show_groups(schema_of):
    data = load_for(schema_of(FRAME[["x"]].assign(volts=1)), FRAME.assign(volts=1))
    assert list(data.aside) == ["Zip Code", "site", "plate"]


def test_a_change_in_a_constant_column_is_named_for_each_row(tmp_path, schema_of):
    data = load_data(FRAME.assign(volts=1.25, unit="Pump A", on=True))
    assert data.spec.constants == {"volts": "1.25", "unit": "Pump A", "on": "1"}
    assert data.fingerprint == load_data(FRAME).fingerprint
    schema = schema_of(FRAME[["x"]].assign(volts=1.25, unit="Pump A", on=True, absent=0))
    lines = [
        "x;Volts;unit;on",
        "1;1,250;pump a;TRUE",
        "2;;NA;-9.0",
        ";9;Pump A;1",
        "3;1,3;Pump B;1",
        "4;1,25;none;1",
        "5;125e-2;Pump A;broken",
    ]
    (tmp_path / "new.csv").write_text("\n".join(lines))
    new = load_for(schema, tmp_path / "new.csv", missing="drop", na_values=[-9])
    assert new.changed.tolist() == ["", "", "volts", "unit", "on"]
    typed = pd.DataFrame({"x": [1, 2, 3], "volts": [1.25, np.nan, 2], "on": True})
    assert load_for(schema, typed).changed.tolist() == ["", "", "volts"]
