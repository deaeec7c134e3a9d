"""The schema, and the likelihoods that learn their noise, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops
from scipy import special, stats

from fondue_tf import VAE, load_data
from fondue_tf.models.likelihoods.columns import Columns
from fondue_tf.models.likelihoods.counts import NegativeBinomial, Poisson
from fondue_tf.models.narrowing import rotate
from fondue_tf.preprocessing import Batch, restore
from fondue_tf.preprocessing.column_schema import ColumnSchema
from fondue_tf.preprocessing.columns import fit_column
from fondue_tf.preprocessing.count_schema import CountSchema
from fondue_tf.preprocessing.factors import Factors, fit_factors

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

DRAWS = {
    "normal": (lambda rng, n: rng.normal(1e6, 1e-3, n), "real", "standard"),
    "wild": (
        lambda rng, n: rng.normal(size=n) * rng.choice([1, 99], n, p=[0.99, 0.01]),
        "real",
        "standard",
    ),
    "log-normal": (lambda rng, n: rng.lognormal(size=n), "real", "log"),
    "zero-heavy": (lambda rng, n: rng.normal(size=n).clip(0), "real", "ranks"),
    "cauchy": (lambda rng, n: rng.standard_cauchy(n), "real", "ranks"),
    "rating": (lambda rng, n: rng.integers(1, 6, n) * 1.0, "ordered", "ranks"),
    "yes or no": (lambda rng, n: rng.integers(2, size=n) * 1.0, "ordered", "ranks"),
}


@given(st.sampled_from(sorted(DRAWS)), st.integers(0, 999))
def test_a_column_gets_its_kind_and_a_map_that_rises_and_inverts(name, seed):
    draw, *expected = DRAWS[name]
    values = np.sort(draw(np.random.default_rng(seed), 3000))
    column = fit_column(values, (), None)
    lower, upper = column.to_normal(values)
    assert [column.kind, column.transform] == expected
    assert (np.diff(lower) >= 0).all()
    # The ends are means of six rows, and the few values beyond them come back as those.
    inside, within = np.abs(lower) < 99, values.clip(column.knots[0], column.knots[-1])
    assert (within[6:-6] == values[6:-6]).all()
    back = column.from_normal((lower + upper) / 2)
    np.testing.assert_allclose(back[inside], within[inside], rtol=1e-9, atol=1e-9)


def test_a_tied_value_is_the_interval_that_has_its_share():
    column = fit_column(np.repeat([0.0, 1, 5], [50, 30, 20]), (), None)
    lower, upper = column.to_normal(np.array([0.0, 1, 5]))
    np.testing.assert_allclose(stats.norm.cdf(upper) - stats.norm.cdf(lower), [0.5, 0.3, 0.2])


@pytest.fixture(scope="module")
def part(people):
    rare = np.where(
        np.arange(3000) < 6,
        np.char.add("odd ", (np.arange(3000) // 2).astype(str)),
        people["colour"],
    )
    return load_data(people.assign(colour=rare), kinds={"b0": "category"}).whole()


def test_the_schema_survives_its_json_and_pools_rare_levels(part):
    schema = ColumnSchema.fit(part)
    assert restore(schema.to_config()) == schema
    colour, names = schema.described[schema.names.index("colour")], schema.categories["colour"]
    assert [names[level] for level in colour.pooled] == ["(rare)"] * 3
    assert schema.kinds[schema.names.index("b0")] == "category"
    assert schema.output_shape == part.data.input_shape


def test_each_cell_has_the_probability_that_scipy_gives(part):
    schema, rng = ColumnSchema.fit(part), np.random.default_rng(0)
    batch, values = schema.batch(part), part.read()
    outputs = rng.normal(0, 0.5, batch.inputs.shape).astype(np.float32)
    layer = Columns(schema)
    layer.set_noise(rng.uniform(0.2, 1, outputs.shape[1]))
    found = ops.convert_to_numpy(layer.log_prob(batch.map(ops.convert_to_tensor), outputs))
    expected, wild = np.zeros(values.shape), 1e-4 + 0.1 * special.expit(-4)
    for place, scale in zip(schema.numbers, ops.convert_to_numpy(layer.scale), strict=True):
        lower, upper = schema.described[place].to_normal(values[:, place])
        parts = stats.norm(outputs[:, schema.starts[place]], scale), stats.t(2)
        usual, wide = (
            np.where(upper > lower, p.cdf(upper) - p.cdf(lower), p.pdf(lower)) for p in parts
        )
        expected[:, place] = np.log((1 - wild) * usual + wild * wide)
    for place, slots in schema.slots.items():
        own = outputs[np.arange(len(values)), slots[np.nan_to_num(values[:, place]).astype(int)]]
        expected[:, place] = own - special.logsumexp(outputs[:, np.unique(slots)], axis=1)
    np.testing.assert_allclose(found, np.where(np.isnan(values), 0, expected), atol=0.02)
    assert np.abs(found - np.where(np.isnan(values), 0, expected)).mean() < 1e-4


def test_the_baseline_is_a_number_where_filled_gaps_take_a_share_below_zero(part):
    schema = ColumnSchema.fit(part)
    mean = np.where(schema.centre < 0.01, -1e-3, schema.centre).astype("float32")
    found = Columns(schema).baseline(schema.batch(part).map(ops.convert_to_tensor), mean)
    assert np.isfinite(ops.convert_to_numpy(found)).all()


@pytest.mark.parametrize("kind", [NegativeBinomial, Poisson])
def test_counts_have_the_probability_that_scipy_gives(kind):
    rng = np.random.default_rng(0)
    outputs = rng.normal(0, 2, (300, 40)).astype(np.float32)
    counts = rng.poisson(rng.gamma(2, np.exp(outputs))).astype(np.float32)
    layer = kind(CountSchema(width=40, totals=(500.0, 500.0)))
    means = counts.sum(axis=1, keepdims=True) * special.softmax(outputs.astype(float), axis=1)
    expected, dispersion = stats.poisson(means).logpmf(counts), 0
    if kind is NegativeBinomial:
        layer.dispersion.assign(rng.uniform(-0.3, 0.3, 40).astype(np.float32))
        theta = ops.convert_to_numpy(layer.theta).astype(float)
        expected, dispersion = (
            stats.nbinom(theta, theta / (theta + means)).logpmf(counts),
            1 / theta,
        )
    found = layer.log_prob(Batch(ops.convert_to_tensor(counts)), ops.convert_to_tensor(outputs))
    np.testing.assert_allclose(ops.convert_to_numpy(found), expected, rtol=1e-3, atol=3e-3)
    drawn = layer.sample(ops.zeros((40_000, 40)), rng)
    assert (drawn == drawn.round()).all()
    np.testing.assert_allclose(drawn.var(axis=0), 12.5 + 12.5**2 * dispersion, rtol=0.15)


def test_the_linear_fill_is_the_conditional_mean_of_a_normal():
    rng = np.random.default_rng(0)
    truth = Factors(rng.normal(size=(8, 2)) / 2, rng.uniform(0.1, 0.5, 8))
    covariance = truth.loadings @ truth.loadings.T + np.diag(truth.noise)
    values = rng.multivariate_normal(np.zeros(8), covariance, 20_000)
    row = np.where(np.arange(8) < 3, np.nan, values[0])
    expected = covariance[:3, 3:] @ np.linalg.solve(covariance[3:, 3:], row[3:])
    np.testing.assert_allclose(truth.fill(row[None])[0], [*expected, *row[3:]])
    holed = np.where(rng.random(values.shape) < 0.1, np.nan, values)
    np.testing.assert_allclose(fit_factors(holed, 2, np.zeros(8)).noise, truth.noise, atol=0.06)


def test_turning_the_latents_changes_no_loss(table):
    part = load_data(pd.DataFrame(table).add_prefix("x")).whole()
    model = VAE(12, 3, likelihood="columns", hidden_units=8, preprocessing=ColumnSchema.fit(part))
    model.start(part)
    model.decoder.kernel_3.assign(np.full(model.decoder.kernel_3.shape, 0.01, np.float32))
    inputs, noise = (
        model.preprocessing.apply(table),
        np.random.default_rng(0).standard_normal((900, 3), np.float32),
    )
    before, turn = model(inputs, noise=noise), stats.ortho_group.rvs(3, random_state=0)
    rotate(model, turn)
    after = model(inputs, noise=noise)
    np.testing.assert_allclose(after["mean"], np.asarray(before["mean"]) @ turn, atol=1e-2)
    for term in ("reconstruction", "kl"):
        np.testing.assert_allclose(after[term], before[term], atol=0.05)
    np.testing.assert_allclose(model.posterior(inputs).variance(), after["variance"], rtol=1e-2)
