"""Prunes several folds, in parallel threads if there are cores to spare.

One training step of a table's network is too small to keep two cores busy, but two folds at once
do. The folds of one call to `prune` don't depend on each other, so running them at once doesn't
change their results.
"""

import contextvars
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

# A progress callback. Its arguments are the current size and the steps done at that size.
Report = Callable[[int, int], None]


class Plan(NamedTuple):
    """The starting `width` of a fold, and the `floor`, `most` and `strength` for its `Pruning`."""

    width: int
    floor: int
    most: int
    strength: float | None


def step_limit(problem: Problem) -> int:
    """Return the limit on the training steps at one size."""
    settings = problem.settings.training
    length = settings.length(len(problem.training.rows))
    return length or max((settings.max_steps or 0) // rules.SIZES_IN_MAX_STEPS, 1)


def prune(
    problem: Problem, feed: Feed, folds: Sequence[Fold], numbers: range, plan: Plan
) -> list[Pruning]:
    """Prune the folds whose indices are in `numbers`, and return each one's `Pruning`."""
    workers = min(_spare_cores(problem), len(numbers))
    if workers > 1:
        return _side_by_side(problem, feed, folds, numbers, plan, workers)
    paths = []
    for number in numbers:
        paths.append(_start(problem, feed, folds[number], number, plan, _shown(problem, number)))
        _finish(problem, paths[-1], number)
    return paths


def _spare_cores(problem: Problem) -> int:
    """Return how many folds may run at once.

    It is 1 on a GPU. It is also 1 with callbacks or a model function, so that the user's code is
    never called from two threads.
    """
    if problem.callbacks or problem.models.function or backend.gpu_names():
        return 1
    return backend.cpu_count()


def _side_by_side(
    problem: Problem, feed: Feed, folds: Sequence[Fold], numbers: range, plan: Plan, workers: int
) -> list[Pruning]:
    """Prune the folds in worker threads.

    The calling thread shows the folds' progress, one fold after another. It also receives any
    Ctrl-C, and then cancels the workers at their next report.
    """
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
            futures = [  # With a copy of the context, a thread's warnings reach the result.
                pool.submit(contextvars.copy_context().run, work, path, number)
                for path, number in zip(paths, numbers, strict=True)
            ]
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
    # Only a diagonal covariance lets one latent be turned off. If another covariance was asked for,
    # it is trained afterwards, at the chosen size.
    model = problem.models.make(plan.width, seed, covariance="diagonal", rank=None)
    model.start(feed.rows(fold.training))
    trainer = training.Trainer(
        model, feed, problem.settings, seed, rows=fold.training, averages=True
    )
    return Pruning(trainer, fold, plan.floor, plan.most, step_limit(problem), report, plan.strength)


def _finish(problem: Problem, path: Pruning, number: int) -> None:
    """Prune a fold to the end, resuming from its last checkpoint if it has one."""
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
