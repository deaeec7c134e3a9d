"""From single-cell counts to a latent space."""

import anndata
import numpy as np
import pytest

from experiments.studies.counts import simulate
from fondue_tf import ModelConfig, TrainConfig, evaluation, load_data, load_model, train
from fondue_tf.errors import DataError


def test_a_search_counts_neither_depth_nor_batch_and_encode_writes_a_copy(fondue):
    cells = simulate(3, seed=0, batches=2, cells=1500, genes=120)
    cells.write_h5ad("cells.h5ad")
    code, out, _ = fondue(
        "search", "cells.h5ad", "--covariates=batch", "--hidden_units=32", "--json"
    )
    assert (code, out["latent_dim"], out["columns"][0]["kind"]) == (0, 3, "count")

    assert fondue("encode", out["run_dir"], "cells.h5ad", "--output=new.h5ad")[0] == 0
    copy, model = anndata.read_h5ad("new.h5ad"), load_model(out["run_dir"])
    latents, depth = copy.obsm["X_fondue"], np.log(np.asarray(cells.X.sum(axis=1)).ravel())
    assert (copy.X != cells.X).nnz == 0
    for unwanted in (depth, cells.obs["batch"] == "batch 0"):
        assert np.abs(np.corrcoef(unwanted, latents.T)[0, 1:]).max() < 0.15
    np.testing.assert_allclose(model.encode(cells[:, ::-1].copy()), latents, atol=1e-3)
    np.testing.assert_allclose(model.reconstruct(cells).sum(axis=1), np.exp(depth), rtol=1e-3)

    zeroed, is_kept = cells.copy(), np.argsort(np.argsort(-cells.X.sum(axis=0).A1)) >= 5
    zeroed.X = zeroed.X.multiply(is_kept).tocsr()
    with pytest.warns(Warning, match="lacks 5 of"):
        without = model.encode(cells[:, is_kept].copy())
    assert np.abs(without - latents).mean() < np.abs(model.encode(zeroed) - latents).mean() / 2

    drawn = model.sample(1500)
    assert (drawn == drawn.round()).all()
    assert np.mean(drawn == 0) == pytest.approx(np.mean(cells.X.toarray() == 0), abs=0.04)
    logged = anndata.AnnData(cells.X.log1p(), cells.obs)
    with pytest.warns(Warning, match="logged"), pytest.raises(DataError, match="whole numbers"):
        model.encode(logged)
    cells.obs["batch"] = "batch 9"
    with pytest.raises(DataError, match="unseen in training: 'batch 9'"):
        model.encode(cells)


def test_a_wide_poisson_model_trains_on_streamed_sparse_rows(monkeypatch):
    monkeypatch.setattr("fondue_tf.training.feeding.CPU_SHARE", 1_000)
    monkeypatch.setattr("fondue_tf.training.feeding.GPU_SHARE", 1_000)
    cells = simulate(2, seed=0, cells=400, genes=300)
    config = ModelConfig(2, likelihood="poisson", hidden_units=8)
    model = train(config, load_data(cells), training=TrainConfig(steps=50)).model
    cells.X = cells.X.toarray()
    cells.X[5, 7] = 5_000
    found = evaluation.outliers(model, cells)
    assert (found.score.argmax(), found.why[5]) == (5, "7")
