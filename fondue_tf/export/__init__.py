"""A model's encoder with its preprocessing, as one ONNX file that needs no TensorFlow."""

import importlib.util
import os
from pathlib import Path
from typing import TYPE_CHECKING

from fondue_tf.errors import ConfigError
from fondue_tf.records.results import ExportResult
from fondue_tf.runs import atomic

if TYPE_CHECKING:
    from fondue_tf.models import VAE

__all__ = ["to_onnx"]


def to_onnx(model: "VAE", path: str | os.PathLike, *, scaled: bool = False) -> ExportResult:
    """Write a file that gives the latents of `model.encode`, from data in its own units.

    A table has an input of shape (rows, 1) for each column that is read, under its name: double
    with NaN for a missing number, or string for a category. Counts have the input `counts`, and
    images `pixels`, in float32. Covariates are given as a table's columns are. If any input is a
    string, a second output counts for each row the cells that matched no level of the model.
    Between `scaled` latents, distances are those of the data.
    """
    if (path := Path(path).expanduser()).suffix.lower() != ".onnx" or path.is_dir():
        raise ConfigError(f"`output` must be a file ending in .onnx; got {path}.")
    if importlib.util.find_spec("onnx") is None:
        raise ConfigError("Exporting needs ONNX: pip install onnx")
    from fondue_tf.export import networks, schemas
    from fondue_tf.export.graph import Graph
    from fondue_tf.models import inference

    graph = Graph()
    latents = networks.means(model, schemas.batch(graph, model.preprocessing))
    if scaled:
        scaling = inference.scaling(model)
        latents = (latents - scaling.centre) @ scaling.matrix
    with atomic.replacing(path, "another --output") as temporary:
        temporary.write_bytes(graph.serialize(latents, model.latent_dim))
    return ExportResult(str(path), tuple(graph.inputs), model.latent_dim)
