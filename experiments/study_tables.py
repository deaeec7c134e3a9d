"""Checks the reader's properties on a folder of real tables, without training anything."""

import tempfile
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path

from absl import app, flags

from experiments.studies.table_properties import PROPERTIES, Subject, failure_of
from fondue_tf.errors import FondueError

_TABLES = flags.DEFINE_string("tables", None, "a folder of .csv files", required=True)
_NO_TRACEBACK = "Nothing ends in a traceback."


def check(paths: Sequence[Path]) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """Return the message for each table that is refused, and the failures of each property."""
    refused = {}
    failures: dict[str, dict[str, str]] = {str(each.__doc__): {} for each in PROPERTIES}
    failures[_NO_TRACEBACK] = {}
    for path in paths:
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            try:
                subject = Subject(path, Path(folder))
                for each in PROPERTIES:
                    if why := failure_of(each, subject):
                        failures[str(each.__doc__)][path.stem] = why
            except FondueError as error:
                refused[path.stem] = str(error)
            except Exception:
                failures[_NO_TRACEBACK][path.stem] = traceback.format_exc(limit=-2)
    return refused, failures


def main(_: Sequence[str]) -> int:
    paths = sorted(Path(_TABLES.value).glob("*.csv"))
    if not paths:
        raise app.UsageError(f"{_TABLES.value} has no .csv file. Name a folder with TABLES=.")
    refused, failures = check(paths)
    loaded = len(paths) - len(refused)
    print(f"{loaded} of {len(paths)} tables load with no flags.\n")
    print("| Property | Holds on |\n| --- | --- |")
    for name, failed in failures.items():
        print(f"| {name} | {loaded - len(failed)} of {loaded} |")
    for title, cases in {"Refused": refused, **failures}.items():
        if cases:
            print(f"\n{title}")
        for table, why in cases.items():
            print(f"- {table}: {why}")
    return int(any(failures.values()))


if __name__ == "__main__":
    app.run(main)
