"""A sweep into its folder."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fondue_tf import report
from fondue_tf.datasets import Dataset
from fondue_tf.datasets.options import ReadOptions
from fondue_tf.errors import DataError, collect_warnings
from fondue_tf.records import SweepResult, files
from fondue_tf.records.progress import Progress
from fondue_tf.runs.folder import folder_name
from fondue_tf.runs.sweep_folder import SweepFolder
from fondue_tf.sweeps import jobs
from fondue_tf.sweeps.pool import Pool
from fondue_tf.sweeps.spec import Spec, expand

_PLACES = ("source", "estimate_on", "data_dir", "manual_dir")


def sweep(
    spec: Spec,
    *,
    run_dir: str | os.PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> SweepResult:
    """Train or search with each of many settings, doing only the runs that are missing.

    Args:
        spec: A `.toml` or `.json` file, or a dict, with a `command`, the `settings` that all runs
            share, and a `grid` of values to cross, a list of `runs`, or both. Settings are named
            like the command's flags, and `source` names the data.
        run_dir: The sweep's folder. By default one under `runs/`, named from the spec's file.
        workers: How many local Dask workers to start. By default the runs are in this process.
        scheduler: The address or scheduler file of a Dask cluster that shares this filesystem.
        shard: `i/n`, counting from 0, to do only every n-th run.
        device: `auto`, `cpu` or `gpu`, for the workers.
        progress: Told how the work is going.
    """
    pool, progress = Pool(workers, scheduler, shard, device), progress or Progress()
    command, each = expand(spec)
    file = None if isinstance(spec, Mapping) else os.fspath(spec)
    usual = f"{Path(file).stem}-sweep" if file else "sweep"
    folder = SweepFolder(Path(run_dir or f"runs/{usual}").expanduser())
    with collect_warnings() as warnings:
        runs = _named(command, each, progress)
        folder.begin(command, runs, file)
        own = pool.share(runs)
        tasks = {
            name: functools.partial(jobs.run, command, _anchored(settings), path.resolve())
            for name, settings in own.items()
            if not _is_finished(path := folder.run_dir(name), settings)
        }
        progress.note(f"{len(tasks)} runs lie ahead; {len(own) - len(tasks)} are done already.")
        for name, error in pool.run(tasks, progress):
            folder.note_error(name, error)
        with folder.collected() as rows:
            report.write_report(folder.path)
    troubled = [row for row in rows if row["run"] in own and row["status"] != "ok"]
    return SweepResult(
        status="incomplete" if troubled else "ok",
        run_dir=str(folder.path),
        output=str(folder.path / files.SWEEP_TABLE),
        runs=tuple(rows),
        warnings=tuple(warnings),
    )


def _named(command: str, each: list[dict[str, Any]], progress: Progress) -> dict[str, Any]:
    """The runs by folder. Reading the data here also prepares it before any worker starts."""

    @functools.cache
    def identify(key: str) -> tuple[str, str] | DataError:
        try:
            data: Dataset = jobs.read(json.loads(key), progress)
        except DataError as error:
            return error
        return data.name, data.fingerprint

    runs, errors = {}, []
    for settings in each:
        found = identify(json.dumps(jobs.pick(settings, "source", *jobs.READING)))
        if isinstance(found, DataError):  # These runs will fail with it, and the rest go on.
            errors.append(found)
            found = settings["source"], settings["source"]
        kept = {k: v for k, v in settings.items() if k == "estimate_on" or k not in _PLACES}
        runs[folder_name(command, *found, kept)] = settings
    if len(errors) == len(each):
        raise errors[0]
    return runs


def _anchored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With absolute paths, since a cluster's workers start elsewhere."""
    cache = ReadOptions(data_dir=settings.get("data_dir")).folder.resolve()
    paths = {name: Path(settings[name]).expanduser() for name in _PLACES if name in settings}
    found = {name: str(path.absolute()) for name, path in paths.items() if path.exists()}
    return {**settings, **found, "data_dir": str(cache)}


def _is_finished(path: Path, settings: Mapping[str, Any]) -> bool:
    needed = (files.RESULT, files.MODEL) if settings.get("train") else (files.RESULT,)
    return all((path / name).exists() for name in needed)
