"""What a run decided about its data, from the folder alone and without Keras."""

import dataclasses

from fondue_tf.records.inspection import Inspection
from fondue_tf.runs.legacy import inspections as legacy
from fondue_tf.runs.reading import Run


def inspect_run(run: Run) -> Inspection:
    """Return the inspection that a run made of its data, with the warnings of its reader."""
    data = run.config["data"]
    saved = data.get("inspection")
    found = Inspection.from_dict(saved) if saved else legacy.inspection_of(run)
    return dataclasses.replace(found, warnings=tuple(data.get("warnings", ())))
