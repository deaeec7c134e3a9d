"""Running tasks on Dask, which does all the scheduling and restarts a killed worker."""

import contextlib
import functools
import itertools
import logging
import os
import queue
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import dask
import distributed
import threadpoolctl

from fondue_tf import backend
from fondue_tf.errors import ConfigError, RunWarning, warn
from fondue_tf.records.progress import LogProgress, Progress

TASKS_PER_WORKER = 20  # After so many, the local workers are replaced by new ones.

_LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_CORES = "FONDUE_WORKER_CORES"
# Dask's default for this setting limits NumPy to one thread.
_BEFORE_SPAWN = "distributed.nanny.pre-spawn-environ"
_CONNECT_SECONDS = 30
_NEWS_SECONDS = 30  # Seconds between a worker's progress lines, so that many workers stay readable.
_ONE_AT_A_TIME = threading.Lock()  # A worker of the user's may have several threads.


def run(
    attempt: Callable[[Any, Progress], str | None],
    tasks: Mapping[str, Any],
    workers: int,
    scheduler: str | None,
    device: str,
    progress: Progress | None = None,
) -> Iterator[tuple[str, str | None]]:
    """Give each task's name and its error or None, in the order in which they end.

    Meanwhile `progress` gets what the workers report, as notes that start with the task's name.
    """
    progress = progress or Progress()
    if scheduler:
        yield from _run_on(scheduler, attempt, tasks, device, progress)
        return
    # Restart the workers for each wave of tasks, since TensorFlow keeps about 18 MB for each shape
    # of model that XLA compiles, until the process exits.
    left = iter(tasks.items())
    while wave := dict(itertools.islice(left, workers * TASKS_PER_WORKER)):
        with _spawning(), _local_cluster(min(workers, len(wave)), device) as cluster:
            yield from _run_on(cluster, attempt, wave, device, progress)


def _run_on(
    cluster: Any,
    attempt: Callable[[Any, Progress], str | None],
    tasks: Mapping[str, Any],
    device: str,
    progress: Progress,
) -> Iterator[tuple[str, str | None]]:
    # Dask calls back in its own threads. The queue brings lines and ended tasks to this one.
    news: queue.SimpleQueue[str | distributed.Future] = queue.SimpleQueue()
    topic = f"fondue-{uuid.uuid4().hex}"  # Other sweeps may be using the same cluster.
    with _connect(cluster) as client:
        client.subscribe_topic(topic, lambda event: news.put(event[1]))
        names = {
            client.submit(_work, attempt, name, task, device, topic, pure=False): name
            for name, task in tasks.items()
        }
        for future in names:
            future.add_done_callback(news.put)
        while names:
            item = news.get()
            if isinstance(item, str):
                progress.note(item)
            else:
                yield names.pop(item), _error(item)


def _error(future: distributed.Future) -> str | None:
    try:
        return future.result()
    except distributed.KilledWorker:
        return f"Its worker died again and again. {backend.OUT_OF_MEMORY}"
    except Exception as cause:
        return f"Its worker couldn't start it: {cause}"


def environments(workers: int, gpus: Sequence[str], cores: Sequence[int]) -> list[dict[str, str]]:
    """Return the environment that gives each worker its own GPU and cores. Dask pins neither."""
    if gpus and workers > len(gpus):
        warn(f"Only {len(gpus)} workers are started, one for each GPU.", RunWarning)
        workers = len(gpus)
    each = []
    for number in range(workers):
        own = cores[number::workers] or [cores[number % len(cores)]]
        threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")
        each.append(dict.fromkeys(threads, str(len(own))) | {_CORES: ",".join(map(str, own))})
        if gpus:
            each[-1]["CUDA_VISIBLE_DEVICES"] = gpus[number]
    return each


@contextlib.contextmanager
def _spawning() -> Iterator[None]:
    """Keep Dask from changing our environment, and its workers from running our script again."""
    script = vars(sys.modules["__main__"])
    # Hide the main script, which Python would import in each new process. Workers don't need it,
    # since tasks are sent whole.
    saved: dict[str, Any] = {key: script[key] for key in ("__file__", "__spec__") if key in script}
    script.update(dict.fromkeys(saved))
    try:
        with mock.patch.dict(os.environ), dask.config.set({_BEFORE_SPAWN: {}}):
            yield
    finally:
        script.update(saved)


def _local_cluster(workers: int, device: str) -> distributed.SpecCluster:
    gpus = []
    if device != "cpu":
        backend.load()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        gpus = [visible[n] if visible[0] else str(n) for n in range(len(backend.gpu_names()))]
    # Dask would take TensorFlow's memory for a leak, and pause the worker.
    options = {**_LOOPBACK, "nthreads": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
    return distributed.SpecCluster(
        scheduler={"cls": distributed.Scheduler, "options": {**_LOOPBACK, "port": 0}},
        workers={
            number: {"cls": distributed.Nanny, "options": {**options, "env": env}}
            for number, env in enumerate(environments(workers, gpus, backend.cores()))
        },
        silence_logs=logging.CRITICAL,
    )


def _connect(cluster: Any) -> distributed.Client:
    is_file = isinstance(cluster, str) and (cluster.endswith(".json") or Path(cluster).is_file())
    if is_file and not Path(cluster).is_file():
        raise ConfigError(f"There is no scheduler file {cluster}. Start `dask scheduler` first.")
    where = {"scheduler_file" if is_file else "address": cluster}
    try:
        return distributed.Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"No Dask scheduler answers at {cluster} ({error}). Give the address that `dask "
            "scheduler` printed, or its --scheduler-file."
        ) from error


def _work(
    attempt: Callable[[Any, Progress], str | None], name: str, task: Any, device: str, topic: str
) -> str | None:
    """Do one task in a worker, and send its progress to the client as Dask's events."""
    worker = distributed.get_worker()
    progress = LogProgress(lambda line: worker.log_event(topic, f"{name}: {line}"), _NEWS_SECONDS)
    with _ONE_AT_A_TIME:
        _set_up(device)
        return attempt(task, progress)


@functools.cache
def _set_up(device: str) -> None:
    if _CORES in os.environ:
        cores = list(map(int, os.environ[_CORES].split(",")))
        # NumPy was loaded before the environment variables were set.
        threadpoolctl.threadpool_limits(len(cores))
        # XLA sizes its thread pool by the CPU affinity, which its threads inherit.
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, cores)
    backend.configure_process(device)
    backend.load()
