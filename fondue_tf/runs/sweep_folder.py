"""A sweep's folder: what was asked for, a run folder for each, and one table of them all."""

import contextlib
import csv
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fondue_tf.data.strings import as_cell
from fondue_tf.dimension import latent_statistics
from fondue_tf.errors import RunError
from fondue_tf.records import TrainResult, files
from fondue_tf.runs import atomic
from fondue_tf.runs.lock import locked
from fondue_tf.runs.reading import Run, check_version, load_run, parse

MEASURES = {
    "train": (
        *("latent_dim", "informative_dim", "loss", "reconstruction", "kl"),
        *("is_bound", "train_steps", "seconds"),
    ),
    "search": (
        *("latent_dim", "informative_dim", "data_dimension"),
        *("models_trained", "train_steps", "seconds"),
    ),
}


class SweepFolder:
    """A sweep's folder. Several shards may use it at once, so each locks it only while writing."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def exists(self) -> bool:
        return (self.path / files.SWEEP).is_file()

    def run_dir(self, name: str) -> Path:
        """The folder of one run."""
        return self.path / files.SWEEP_RUNS / name

    def plan(self) -> dict[str, Any]:
        """`sweep.json`: the format version, the command, and each run's settings by its name."""
        plan = parse(self.path / files.SWEEP)
        check_version(self.path / files.SWEEP, plan, ("command", "runs"), MEASURES)
        return plan

    def begin(self, command: str, runs: Mapping[str, Any], spec: str | None) -> None:
        """Record the runs that are wanted. Those of an earlier spec stay on the disk."""
        if self.exists:
            self.plan()
        for name in (files.CONFIG, files.REPORT, files.SWEEP_TABLE):
            if (self.path / name).exists() and not self.exists:
                raise RunError(
                    f"{self.path} has a {name} but is not a sweep's folder. Give a new --run_dir."
                )
        plan: dict[str, Any] = {"format_version": files.FORMAT_VERSION, "command": command}
        plan |= {"spec": spec, "runs": runs}
        with locked(self.path, wait=True):
            atomic.write_json(self.path / files.SWEEP, plan)

    def note_error(self, name: str, error: str | None) -> None:
        """Keep the reason why a run failed, or drop that of an earlier try."""
        path = self._error_path(name)
        if error is None:
            path.unlink(missing_ok=True)
            return
        with atomic.replacing(path) as temporary:
            temporary.write_text(error, encoding="utf-8", errors="backslashreplace")

    def rows(self) -> list[dict[str, Any]]:
        """Each run's settings and measurements. A status may also be `failed` or `pending`."""
        plan = self.plan()
        names = dict.fromkeys(name for settings in plan["runs"].values() for name in settings)
        return [
            {"run": run, **{name: settings.get(name) for name in names}}
            | self._outcome(run, settings.get("latent_dim"), MEASURES[plan["command"]])
            for run, settings in plan["runs"].items()
        ]

    @contextlib.contextmanager
    def collected(self) -> Iterator[list[dict[str, Any]]]:
        """Write `results.csv`, and give its rows while holding the lock."""
        with locked(self.path, wait=True):
            rows = self.rows()
            with (
                atomic.replacing(self.path / files.SWEEP_TABLE) as temporary,
                temporary.open(
                    "w", encoding="utf-8", errors="backslashreplace", newline=""
                ) as file,
            ):
                lines = [rows[0], *(row.values() for row in rows)]
                csv.writer(file).writerows(map(_cell, line) for line in lines)
            yield rows

    def _outcome(self, run: str, size: int | None, measures: tuple[str, ...]) -> dict[str, Any]:
        values: dict[str, Any] = {"latent_dim": size, "status": "pending"}
        if self._error_path(run).exists():
            values |= {"status": "failed", "advice": self._error_path(run).read_text("utf-8")}
        elif (self.run_dir(run) / files.RESULT).exists():
            try:
                values |= _measurements(load_run(self.run_dir(run)))
            except RunError as error:
                values |= {"status": "failed", "advice": str(error)}
        return {name: values.get(name) for name in ("status", *measures, "advice")}

    def _error_path(self, name: str) -> Path:
        return self.run_dir(f"{name}.error")


def _measurements(run: Run) -> dict[str, Any]:
    """Return a run's result. A training's evidence adds how many of its latents are in use."""
    values = run.result.to_dict() if run.result else {}
    if isinstance(run.result, TrainResult) and (kl := run.evidence().get("latent_kl")) is not None:
        values["informative_dim"] = latent_statistics.informative_dim(kl)
    return values


def _cell(value: Any) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list) else value
    return "" if text is None else as_cell(str(text))
