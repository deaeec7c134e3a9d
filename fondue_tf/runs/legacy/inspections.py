"""Works out what a run of format 1, 2 or 3 decided, from its saved model and its result."""

import json
import zipfile
from typing import TYPE_CHECKING

from fondue_tf.datasets.inspection import columns_of
from fondue_tf.preprocessing import Schema, restore
from fondue_tf.records import files
from fondue_tf.records.inspection import Inspection

if TYPE_CHECKING:
    from fondue_tf.runs.reading import Run


def inspection_of(run: "Run") -> Inspection:
    """Return what the folder still shows. It has no record of the columns that were set aside."""
    schema = Schema()
    if zipfile.is_zipfile(run.path / files.MODEL):
        with zipfile.ZipFile(run.path / files.MODEL) as archive:
            config = json.loads(archive.read("config.json"))["config"]
        if saved := config.get("schema") or config.get("preprocessing"):
            schema = restore(saved)
    data = run.config["data"]
    by = run.result.held_out_by if run.result else None
    rules = run.result.derived if run.result else ()
    description = f"{data['name']}, of shape {tuple(data['shape'])}"
    if reading := data.get("reading"):  # Format 3 saved the description inside a longer text.
        description = reading.removeprefix("Read ").partition(". The likelihood")[0]
    return Inspection(description, data["shape"][0], by, rules, tuple(columns_of(schema)))
