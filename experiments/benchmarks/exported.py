"""Times an exported encoder in onnxruntime, on one thread."""

import statistics
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fondue_tf
from experiments.benchmarks.timing import header, row, under
from fondue_tf import ModelConfig, TrainConfig
from fondue_tf.export import to_onnx

_ROWS, _CALLS = 2_000, 200


def _survey() -> pd.DataFrame:
    """Return 20 ratings, 20 amounts and 10 categories of five factors, with a tenth missing."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(_ROWS, 5)).repeat(10, axis=1) + rng.normal(size=(_ROWS, 50))
    frame = pd.DataFrame(rng.permutation(values, axis=1)).add_prefix("x")
    frame.iloc[:, :20], frame.iloc[:, 20:30] = (
        frame.iloc[:, :20].round(),
        np.exp(frame.iloc[:, 20:30]),
    )
    for name in frame.columns[40:]:
        frame[name] = np.array(list("abcd"))[np.digitize(frame[name], [-1, 0, 1])]
    return frame.mask(rng.random(frame.shape) < 0.1)


def one_row(rounds: int) -> None:
    """Encode one row of a mixed table, of counts and of images, from raw values."""
    import onnxruntime

    warnings.simplefilter("ignore")
    header("Exported encoder", "One row", "Goal", "Largest difference from `encode`")
    table, options = _survey(), onnxruntime.SessionOptions()
    counts = np.random.default_rng(0).poisson(1.0, (500, 2_000)).astype("float32")
    images = np.random.default_rng(0).integers(256, size=(500, 28, 28, 1)).astype("float32")
    columns = {
        n: (c.fillna("") if c.dtype == object else c).to_numpy()[:, None] for n, c in table.items()
    }
    options.intra_op_num_threads = 1
    for name, data, feed, model in (
        ("A mixed table of 50 columns, with gaps", table, columns, {}),
        ("Counts of 2,000 genes", counts, {"counts": counts}, {"likelihood": "poisson"}),
        ("Images of 28×28, `conv`", images, {"pixels": images}, {"architecture": "conv"}),
    ):
        config = ModelConfig(10, **model)
        trained = fondue_tf.train(config, data, training=TrainConfig(steps=20)).model
        with tempfile.TemporaryDirectory() as folder:
            file = to_onnx(trained, Path(folder, "encoder.onnx")).output
            session = onnxruntime.InferenceSession(file, options)
        miss = np.abs(session.run(None, feed)[0] - trained.encode(data)).max()
        scope = {"session": session, "first": {key: each[:1] for key, each in feed.items()}}
        times = timeit.repeat(
            "session.run(None, first)", repeat=rounds, number=_CALLS, globals=scope
        )
        took = 1e3 * statistics.median(times) / _CALLS
        row(name, f"{took:.2f} ms", under(took, 1, " ms"), f"{miss:.0e}")
