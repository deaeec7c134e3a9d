"""The multivariate normal that `impute` blends with the model, against its closed form."""

import numpy as np
import pytest

from fondue_tf import ModelConfig, TrainConfig, evaluation, load_data, train
from fondue_tf.datasets.preprocessing.column_schema import ColumnSchema
from fondue_tf.evaluation import linear_filling

pytestmark = pytest.mark.filterwarnings("ignore::fondue_tf.errors.DataWarning")

# Each column follows the one before it, which a few factors can't describe.
CHAIN = 0.8 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8)))


def chain(count, hidden):
    rng = np.random.default_rng(0)
    values = rng.multivariate_normal(np.zeros(8), CHAIN, count)
    return values, np.where(rng.random(values.shape) < hidden, np.nan, values)


def conditional_means(values, covariance):
    filled = values.copy()
    for row, lost in zip(filled, np.isnan(values), strict=True):
        known = np.linalg.solve(covariance[np.ix_(~lost, ~lost)], row[~lost])
        row[lost] = covariance[np.ix_(lost, ~lost)] @ known
    return filled


def prepared(values):
    part = load_data(values, missing="impute").with_values()
    schema = ColumnSchema.fit(part)
    return schema, schema.batch(part)


def test_a_missing_input_gets_its_conditional_mean():
    schema, batch = prepared(chain(300, 0.4)[1])
    batch.mask[0] = 0
    triangle = np.linalg.cholesky(CHAIN)[np.tril_indices(8)].tolist()
    expected = conditional_means(np.where(batch.mask, batch.inputs.astype(float), np.nan), CHAIN)
    np.testing.assert_allclose(linear_filling.fill(schema, triangle, batch), expected, atol=1e-9)


@pytest.mark.parametrize("hidden", [0, 0.3])
def test_the_covariance_is_found_through_the_gaps(hidden):
    factor = np.zeros((8, 8))
    factor[np.tril_indices(8)] = linear_filling.fit(*prepared(chain(4000, hidden)[1]))
    np.testing.assert_allclose(factor @ factor.T, CHAIN, atol=0.06)


def test_a_wide_table_keeps_the_guesses_of_its_factor_analysis():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 1)) + rng.normal(size=(200, 160))
    schema, batch = prepared(np.where(rng.random(values.shape) < 0.1, np.nan, values))
    triangle = linear_filling.fit(schema, batch)
    assert triangle == ()
    np.testing.assert_allclose(linear_filling.fill(schema, triangle, batch), batch.inputs)


def test_impute_uses_what_one_latent_cannot_hold():
    values, holed = chain(2000, 0.2)
    data = load_data(holed, missing="impute")
    model = train(ModelConfig(1), data, training=TrainConfig(steps=200)).model
    ours, best = evaluation.impute(model, holed), conditional_means(holed, CHAIN)
    assert np.linalg.norm(ours - values) < 1.03 * np.linalg.norm(best - values)
