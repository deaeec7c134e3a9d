"""Prunes some folds, side by side if there are cores to spare.

A step of a table's network is too small to keep two cores busy, but two folds can. The folds of one
call don't depend on each other, so their numbers are the same on any number of cores.
"""

import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple

from fondue_tf import backend
from fondue_tf.datasets.splitting import Fold
from fondue_tf.records.seeds import derive_seed
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning import rules
from fondue_tf.search.pruning.path import Pruning
from fondue_tf.training import trainer as training
from fondue_tf.training.callbacks import watching
from fondue_tf.training.feeding import Feed

Report = Callable[[int, int], None]  # It is told a size, and the steps done at that size.


class Plan(NamedTuple):
    """How to prune. `Pruning` describes `floor`, `most` and `strength`."""

    width: int
    floor: int
    most: int
    strength: float | None


def step_limit(problem: Problem) -> int:
    """Return the most steps at one size."""
    settings = problem.settings.training
    length = settings.length(len(problem.training.rows))
    return length or max((settings.max_steps or 0) // rules.SIZES_IN_MAX_STEPS, 1)


def prune(
    problem: Problem, feed: Feed, folds: Sequence[Fold], numbers: range, plan: Plan
) -> list[Pruning]:
    """Prune the folds that have these numbers."""
    workers = min(_spare_cores(problem), len(numbers))
    if workers > 1:
        return _side_by_side(problem, feed, folds, numbers, plan, workers)
    paths = []
    for number in numbers:
        paths.append(_start(problem, feed, folds[number], number, plan, _shown(problem, number)))
        _finish(problem, paths[-1], number)
    return paths


def _spare_cores(problem: Problem) -> int:
    """Return how many folds may run at once. A user's own code is never called from two threads."""
    if problem.callbacks or problem.models.function or backend.gpu_names():
        return 1
    return backend.cpu_count()


def _side_by_side(
    problem: Problem, feed: Feed, folds: Sequence[Fold], numbers: range, plan: Plan, workers: int
) -> list[Pruning]:
    """Prune in threads. This thread shows each fold's progress in turn, and gets any Ctrl-C."""
    is_cancelled = threading.Event()
    queues = {number: queue.SimpleQueue[tuple[int, int] | None]() for number in numbers}

    def queued(number: int) -> Report:
        def report(size: int, steps: int) -> None:
            if is_cancelled.is_set():
                raise CancelledError
            queues[number].put((size, steps))

        return report

    def work(path: Pruning, number: int) -> None:
        try:
            _finish(problem, path, number)
        finally:
            queues[number].put(None)

    paths = [_start(problem, feed, folds[n], n, plan, queued(n)) for n in numbers]
    with ThreadPoolExecutor(workers, "fold") as pool:
        try:
            futures = [pool.submit(work, *each) for each in zip(paths, numbers, strict=True)]
            for number, future in zip(numbers, futures, strict=True):
                show = _shown(problem, number)
                while reported := queues[number].get():
                    show(*reported)
                future.result()
        except BaseException:
            is_cancelled.set()
            pool.shutdown(cancel_futures=True)
            raise
    return paths


def _shown(problem: Problem, number: int) -> Report:
    limit = step_limit(problem)

    def report(size: int, steps: int) -> None:
        task = f"Fold {number + 1}, size {size}" if number else f"Size {size}"
        problem.progress.advance(task, min(steps, limit), limit)

    return report


def _start(
    problem: Problem, feed: Feed, fold: Fold, number: int, plan: Plan, report: Report
) -> Pruning:
    seed = derive_seed(problem.model_seed(plan.width), "fold", number)
    # Only a diagonal covariance lets a latent be turned off. Another is trained at the answer.
    model = problem.models.make(plan.width, seed, covariance="diagonal", rank=None)
    model.start(feed.rows(fold.training))
    trainer = training.Trainer(
        model, feed, problem.settings, seed, rows=fold.training, averages=True
    )
    return Pruning(trainer, fold, plan.floor, plan.most, step_limit(problem), report, plan.strength)


def _finish(problem: Problem, path: Pruning, number: int) -> None:
    """Take a fold from its last checkpoint, if it has one, down to no latent."""
    width = path.model.latent_dim
    saved_at = time.monotonic()
    if checkpoints := problem.folder.checkpoints(f"fold{number}width_{width}"):
        checkpoints.load(path.restore, range(2**62))
    with watching(problem.callbacks, path.trainer, step_limit(problem) * width, problem.held_out):
        while not path.is_done:
            path.advance()
            is_due = path.is_done or time.monotonic() - saved_at > training.SAVE_EVERY / 3
            if checkpoints and is_due:
                checkpoints.save(path.trainer.step, path.state())
                saved_at = time.monotonic()
