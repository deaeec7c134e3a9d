"""The answer on tables whose columns repeat each other, or whose rows aren't independent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fondue_tf import (
    ModelConfig,
    TrainConfig,
    evaluation,
    find_latent_dim,
    load_data,
    load_model,
    load_run,
    train,
)
from fondue_tf.errors import ConfigError, DataError
from fondue_tf.search.pruning.choice import choose

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

SMALL = ModelConfig(hidden_units=16)
BRIEF = {"training": TrainConfig(steps=200)}
REGIONS = ["region_east", "region_north", "region_west"]


def items(scores, rng, each=4):
    values = 0.8 * scores.repeat(each, axis=1) + 0.6 * rng.normal(size=(len(scores), each * 2))
    return pd.DataFrame(values.round(2)).add_prefix("q")


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    frame = items(rng.normal(size=(2000, 2)), rng)
    frame.insert(0, "=total", frame[["q0", "q1", "q2", "q3"]].sum(axis=1).round(2))
    frame[REGIONS] = np.eye(3, dtype=int)[rng.integers(3, size=2000)]
    return frame


@pytest.fixture(scope="module")
def found(survey, tmp_path_factory):
    return find_latent_dim(survey, model=SMALL, run_dir=tmp_path_factory.mktemp("survey"))


def test_derived_columns_are_named_and_not_counted(found):
    assert (found.status, found.latent_dim, found.major_dim) == ("ok", 2, 2)
    assert {
        "name": "=total",
        "rule": "the sum of q0, q1, q2, q3",
        "from": ("q0", "q1", "q2", "q3"),
    } in found.derived
    assert load_run(found.run_dir).result == found
    assert "the sum of q0, q1, q2, q3" in Path(found.run_dir, "report.html").read_text("utf-8")


def test_outputs_keep_the_rules_and_score_notices_a_row_that_breaks_one(found, survey):
    model, new = load_model(found.run_dir), survey[:50].copy()
    new.loc[1, "=total"] += 0.5
    odd = evaluation.outliers(model, new)
    assert (odd.score.argmax(), odd.why[1], odd.p_value[1] < 0.01) == (1, "=total", True)
    holed = survey[:50].assign(**{"=total": np.nan, "q0": np.nan})
    filled = evaluation.impute(model, holed)
    np.testing.assert_array_equal(filled[:, 2:], survey[:50].iloc[:, 2:])
    for rows in (model.sample(500), model.reconstruct(survey), filled):
        np.testing.assert_allclose(rows[:, 0], rows[:, 1:5].sum(axis=1), atol=0.03)
        assert (np.sort(rows[:, -3:]) == [0, 0, 1]).all()


def test_the_loadings_are_written_with_an_oblique_pattern(found):
    table = pd.read_csv(Path(found.run_dir, "loadings.csv"), index_col="column")
    pattern = np.sort(table.filter(like="oblique").filter(regex=r"^q\d", axis=0).abs())
    np.testing.assert_allclose(pattern, np.tile([0, 0.8], (8, 1)), atol=0.07)
    np.testing.assert_allclose(found.factor_correlations, np.eye(2), atol=0.1)


def test_an_included_column_stays_and_has_a_folder_of_its_own(survey, fondue):
    survey.to_csv("t.csv", index=False)
    flags = ["train", "t.csv", "--latent_dim=2", "--hidden_units=16", "--steps=1", "--json"]
    usual, kept = fondue(*flags)[1], fondue(*flags, "--include==total")[1]
    assert (len(usual["derived"]), len(kept["derived"])) == (2, 1)


def test_a_cell_below_a_limit_is_an_interval():
    rng = np.random.default_rng(0)
    frame = items(rng.normal(size=(2000, 2)), rng)
    limits = rng.choice([-0.5, 0.0], 2000)
    written = frame.assign(
        q0=np.where(frame["q0"] < limits, np.char.add("<", limits.astype(str)), frame["q0"])
    )
    data = load_data(written)
    schema = train(ModelConfig(2, hidden_units=16), data, **BRIEF).model.preprocessing
    lower, upper = schema.batch(data.whole()).targets[:, :, 0].T
    assert (lower[frame["q0"] < limits] == -8).all()
    assert (lower[frame["q0"] > 0] > -1).all()
    assert (upper >= lower).all()
    with pytest.raises(DataError, match="only limits"):
        train(ModelConfig(2, likelihood="gaussian"), data)


def machines(count, rng):
    """Two factors, and for each machine an offset of its own in every column."""
    machine = np.arange(count).repeat(40)
    frame = items(rng.normal(size=(len(machine), 2)), rng, 5)
    return (frame + rng.normal(0, 0.7, (count, 10))[machine].round(2)).assign(
        machine=[f"M{n}" for n in machine]
    )


@pytest.mark.slow
def test_whole_machines_are_held_out_and_new_ones_are_as_usual():
    rng = np.random.default_rng(0)
    frame = machines(230, rng)
    found = find_latent_dim(frame[:1200], model=SMALL)
    assert (found.status, found.latent_dim) == ("ok", 2)
    assert (found.held_out_by.kind, found.held_out_by.units) == ("groups", 30)
    assert 0.02 < np.mean(evaluation.outliers(found.model, frame[1200:]).p_value < 0.05) < 0.09
    further = train(found.model, frame[:1200], training=TrainConfig(steps=50))
    assert further.held_out_by == found.held_out_by


def test_groups_can_be_given_for_each_row_and_must_be_given_again(tmp_path):
    frame, config = machines(30, np.random.default_rng(0)), ModelConfig(2, hidden_units=16)
    groups = frame.pop("machine")
    assert train(config, frame, groups=groups, run_dir=tmp_path, **BRIEF).held_out_by.units == 30
    with pytest.raises(ConfigError, match="Pass `groups` again"):
        train(config, frame, run_dir=tmp_path)


@pytest.mark.slow
def test_unrelated_sensors_that_drift_have_no_structure():
    walks = np.random.default_rng(0).normal(size=(2000, 10)).cumsum(axis=0)
    found = find_latent_dim(walks + np.random.default_rng(1).normal(size=walks.shape), model=SMALL)
    assert (found.status, found.held_out_by.kind) == ("no_structure", "time")


@pytest.mark.slow
def test_a_start_that_is_too_narrow_is_widened_and_many_sizes_are_bisected(monkeypatch):
    monkeypatch.setattr("fondue_tf.search.pruning.method.linear_dim", lambda *_: 1)
    monkeypatch.setattr("fondue_tf.search.pruning.linear_answer.judge", lambda *_: None)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(3000, 41)) @ rng.normal(size=(41, 150)) + 2 * rng.normal(
        size=(3000, 150)
    )
    found = find_latent_dim(values, model=SMALL)
    assert (found.status, found.latent_dim) == ("ok", 41)
    assert sum(row.trained for row in found.loss_by_size) < 25


def test_the_range_runs_from_may_be_as_good_to_within_an_error_of_the_best():
    excess = np.array([40, 9, 0.3, 0.15, 0.08, 0.01, 0, 0.02])[:, None]
    noise = np.tile([-1.0, 1.0], 200) * np.array([9, 9, 1.2, 0.2, 0.2, 0.2, 0, 0.2])[:, None]
    assert choose(excess + noise)[:3] == (3, 2, 5)
    in_groups = choose(excess + noise, units=np.arange(400) % 10)
    assert in_groups.curve[-3].standard_error == pytest.approx(1.2 / 3)


def test_an_answer_is_not_sharp_while_its_errors_could_hide_a_small_factor():
    excess, signs = np.array([2.3, 0.3, 0.046, 0.0])[:, None], np.tile([-1.0, 1.0], 200)
    one_fold = excess + signs * np.array([2, 0.6, 0.5, 0])[:, None]
    assert (choose(one_fold).answer, choose(one_fold).is_sharp) == (2, False)
    assert (choose(np.tile(one_fold, 5)).answer, choose(np.tile(one_fold, 5)).is_sharp) == (3, True)
