"""R², MIG and DCI, on latents whose scores are known."""

import itertools
import math

import keras
import numpy as np
import pandas as pd
import pytest

from fondue_tf import VAE, evaluate
from fondue_tf.errors import DataError, DataWarning
from fondue_tf.evaluation import factor_scores
from fondue_tf.evaluation.disentanglement import concentration

# Every pair of classes is equally common, so the factors share no information at all.
GRID = np.array(list(itertools.product(range(2), range(4))) * 20, float)
A, B = GRID.T
IDLE = np.zeros(len(GRID))


def scores(*latents, factors=GRID):
    return factor_scores(np.column_stack(latents), factors)


def test_a_latent_for_each_factor_is_perfect_in_any_order_and_unit():
    found = scores(IDLE, 3 - 2 * B, A / 2)
    assert (*found.factor_r2, *found.factor_linear_r2) == pytest.approx([1] * 4)
    assert (found.mig, found.dci, found.dci_completeness) == pytest.approx((1, 1, 1), abs=1e-6)


def test_idle_latents_score_nothing():
    found = scores(IDLE, IDLE)
    assert (found.mig, found.dci, found.dci_completeness) == pytest.approx((0, 0, 0), abs=1e-6)
    assert max(found.factor_r2) <= 0


def test_a_repeated_latent_closes_the_gap_of_its_factor_but_entangles_nothing():
    found = scores(A, B, B)
    assert (found.mig, found.dci) == pytest.approx((0.5, 1), abs=1e-6)
    assert found.dci_completeness < 0.8


def test_one_latent_for_two_factors_is_complete_but_entangled():
    found = scores(4 * A + B, IDLE)
    assert (found.mig, found.dci, found.dci_completeness) == pytest.approx((1, 0, 1), abs=1e-6)


def test_the_gap_is_a_share_of_the_factors_entropy():
    # Of B's two bits, one latent has the lower. The other, B == 3, has h(1/4) bits.
    bits = -(0.25 * math.log2(0.25) + 0.75 * math.log2(0.75))
    found = scores(B % 2, B == 3, factors=B)
    assert (found.mig, found.dci) == (pytest.approx((1 - bits) / 2), None)


def test_dci_weighs_each_latent_by_its_importance():
    # One latent serves one factor, with a quarter of the importance. One serves both as 1 to 2.
    importance = np.array([[0.5, 0], [0.5, 1]])
    entropy = math.log2(3) - 2 / 3
    assert concentration(importance) == pytest.approx(0.25 + 0.75 * (1 - entropy))
    assert concentration(importance.T) == pytest.approx(0.5)


def test_continuous_factors_turned_bent_and_noisy():
    rng = np.random.default_rng(0)
    factors = rng.uniform(-1, 1, (1000, 2))
    x, y = factors.T
    straight = scores(x, y, factors=factors * [1e-9, 1e9])
    turned = scores(x + y, x - y, factors=factors)
    assert min(straight.mig, straight.dci, *turned.factor_r2) > 0.9
    assert max(turned.mig, turned.dci) < 0.05
    bent = scores(np.cos(3 * x), np.sin(3 * x), factors=x)
    assert bent.factor_linear_r2[0] < 0.75 < 0.99 < bent.factor_r2[0]
    noisy = scores(x + rng.normal(size=1000) * x.std(), factors=x)  # half signal, half noise
    assert noisy.factor_linear_r2[0] == pytest.approx(0.5, abs=0.1)


def test_text_gaps_and_a_constant_factor():
    frame = pd.DataFrame({"colour": 1, "shape": np.array([*"dacb"])[B.astype(int)], "side": A})
    frame.loc[:7, "side"] = np.nan
    with pytest.warns(DataWarning, match="Factor colour has one value"):
        found = scores(A, B, factors=frame)
    assert found.factor_r2 == (None, pytest.approx(1), pytest.approx(1))
    assert found.mig == pytest.approx(1)


@pytest.mark.parametrize(
    ("latents", "factors", "message"),
    [
        (GRID, None, "no labels"),
        (GRID, GRID[1:], "each of 160 rows"),
        (GRID[:50], GRID[:50], "100 or more"),
        (GRID * np.nan, GRID, "finite"),
        (GRID, np.where(A, np.inf, 0), "infinite"),
        (GRID, [f"row {n}" for n in range(160)], "160 distinct"),
    ],
)
def test_bad_input_is_named(latents, factors, message):
    with pytest.raises(DataError, match=message):
        factor_scores(latents, factors)


def test_evaluate_matches_each_row_with_its_factors(fondue):
    model = VAE(3, 3, encoder=keras.layers.Identity(), hidden_units=4)
    model.mean_layer.set_weights([np.diag([1, 1, 0]), np.zeros(3)])
    x = np.column_stack([GRID, np.random.default_rng(0).normal(size=len(GRID))])
    found = evaluate(model, x, factors=True, labels=GRID, max_samples=120, importance_samples=0)
    assert (found.factor_r2, found.macro_f1) == (pytest.approx((1, 1)), None)

    model.save("model.keras")
    np.savez("data.npz", x=x, y=GRID)
    words = ["evaluate", "model.keras", "data.npz", "--importance_samples=0", "--factors"]
    code, out, _ = fondue(*words, "--json")
    assert (code, [*out["factor_r2"], out["mig"], out["dci"]]) == (0, pytest.approx([1] * 4))
    assert "Factor 0: R² 1.00 by neighbours" in fondue(*words, "--label=1")[1]
    np.save("bare.npy", x)
    code, _, err = fondue("evaluate", "model.keras", "bare.npy", "--factors")
    assert (code, "no labels" in err) == (2, True)
