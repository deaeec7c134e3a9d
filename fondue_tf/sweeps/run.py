"""Runs a sweep, and writes its results to the sweep's folder."""

import functools
import json
import os
from collections.abc import Mapping
from pathlib import Path

from fondue_tf import report
from fondue_tf.data.options import ReadOptions
from fondue_tf.errors import DataError, RunError, collect_warnings
from fondue_tf.jobs import Job
from fondue_tf.records import SearchResult, SweepResult, files
from fondue_tf.records.progress import Progress
from fondue_tf.runs import load_run
from fondue_tf.runs.folder import folder_name
from fondue_tf.runs.sweep_folder import SweepFolder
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
        runs = _by_folder(each, progress)
        folder.begin(command, {name: job.to_dict() for name, job in runs.items()}, file)
        own = pool.share(runs)
        tasks = {
            name: functools.partial(_with_absolute_paths(job).run, path.resolve())
            for name, job in own.items()
            if not _is_finished(path := folder.run_dir(name), job)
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


def _by_folder(jobs: list[Job], progress: Progress) -> dict[str, Job]:
    """Name each job's folder. Reading the data here also prepares it before any worker starts."""
    sources: dict[str, tuple[str, str] | DataError] = {}
    runs, errors = {}, []
    for job in jobs:
        if (key := json.dumps([job.source, job.reading])) not in sources:
            try:
                data = job.read(progress)
                sources[key] = data.name, data.fingerprint
            except DataError as error:
                sources[key] = error
        found = sources[key]
        if isinstance(found, DataError):  # These runs will fail with it, and the rest go on.
            errors.append(found)
            found = job.source, job.source
        kept = {k: v for k, v in job.to_dict().items() if k == "estimate_on" or k not in _PLACES}
        runs[folder_name(job.command, *found, json.dumps(kept, sort_keys=True))] = job
    if len(errors) == len(jobs):
        raise errors[0]
    return runs


def _with_absolute_paths(job: Job) -> Job:
    """Return a job that a cluster's workers can run, although they start in another folder."""
    values = job.to_dict()
    cache = ReadOptions(data_dir=values.get("data_dir")).folder.resolve()
    paths = {name: Path(values[name]).expanduser() for name in _PLACES if name in values}
    found = {name: str(path.absolute()) for name, path in paths.items() if path.exists()}
    return Job.of(job.command, **values | found | {"data_dir": str(cache)})


def _is_finished(path: Path, job: Job) -> bool:
    try:
        result = load_run(path).result
    except RunError:
        return False
    if result is None or result.status != "ok":
        return result is not None
    if isinstance(result, SearchResult) and not job.train:
        return True
    return (path / files.MODEL).exists() and bool(getattr(result, "trained", True))
