"""Drops latents from one wide model while the held-out loss stays as good. This method is ours."""

import dataclasses
import math
import time

import numpy as np

from fondue_tf.datasets import Dataset
from fondue_tf.datasets.preprocessing.schema import CountSchema
from fondue_tf.dimension import latent_statistics
from fondue_tf.errors import ConfigError, DataError, TooFewPointsError
from fondue_tf.evaluation.examples import examples
from fondue_tf.models.linear_start import start_linear
from fondue_tf.models.table_networks import WIDEST
from fondue_tf.records import Check, SearchResult, Trial, sentences
from fondue_tf.records.advice import remedy
from fondue_tf.records.seeds import derive_seed
from fondue_tf.records.settings import Settings, TrainingSettings
from fondue_tf.search import gap
from fondue_tf.search.outcome import fit_of_posteriors
from fondue_tf.search.parallel_analysis import linear_dim
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning.answer import answer_model
from fondue_tf.search.pruning.choice import Choice, choose
from fondue_tf.search.pruning.folds import Fold, make_folds
from fondue_tf.search.pruning.gated import GatedModel
from fondue_tf.search.pruning.path import Path
from fondue_tf.training import trainer
from fondue_tf.training.feeding import Feed

_FEWEST_TO_SEARCH = 20  # rows
_LEAST_WIDTH = 16
_SIZES_IN_MAX_STEPS = 8  # One size gets this part of `max_steps`.
_USUAL_LIMIT = (TrainingSettings.max_steps or 0) // _SIZES_IN_MAX_STEPS
_FEWEST_STEPS = 300
_STEPS_FOR_FOLDS = 12_000
_FEWEST_ROWS, _ENOUGH_ROWS = 100, 600  # held out


def check(settings: Settings, data: Dataset) -> None:
    """Refuse a covariance whose latents can't be turned off singly, and too few rows."""
    if settings.model.covariance != "diagonal":
        raise ConfigError("`method=prune` needs `covariance=diagonal`. Or use `method=single`.")
    if (count := len(data.with_values().rows)) < _FEWEST_TO_SEARCH:
        raise TooFewPointsError(
            f"{data.name} has {count} rows, and a search needs at least {_FEWEST_TO_SEARCH}. Give "
            "more rows, or if the columns are the samples, add --transpose."
        )


def search(problem: Problem) -> SearchResult:
    """Prune one fold, and then others for as long as the answer isn't sharp."""
    settings = problem.settings
    pool, folds = make_folds(problem.training, problem.held_out, settings.seed)
    feed = Feed(pool, problem.preprocessing, hides=True)
    linear = linear_dim(pool, problem.preprocessing, settings.seed)
    widest = min(problem.max_dim, math.prod(problem.preprocessing.output_shape))
    floor = min(linear, math.ceil(2 * problem.data_dimension) or linear)
    if isinstance(problem.preprocessing, CountSchema):
        floor = min(floor, _LEAST_WIDTH)  # On real counts, both of those read several times high.
    width = min(max(_LEAST_WIDTH, math.ceil(1.5 * floor)), widest)
    problem.progress.note(f"Parallel analysis counts {linear}. Pruning starts from {width}.")
    paths, every = list[Path](), list[Path]()
    while True:
        paths.append(_prune(problem, feed, folds[len(paths)], paths, width, floor))
        every.append(paths[-1])
        if paths[-1].has_diverged:
            return _result(problem, every, "diverged", "", linear_dim=linear)
        choice = choose(np.hstack([path.losses() for path in paths]))
        problem.progress.check(_check(every, choice))
        if choice.answer >= width - 1 and width < widest:
            paths, floor, width = [], choice.answer, min(2 * width, widest)
        elif len(paths) == len(folds) or _is_enough(choice, paths):
            return _conclude(problem, paths, every, choice, linear)


def _is_enough(choice: Choice, paths: list[Path]) -> bool:
    """Return whether another fold would change too little, or cost too much."""
    rows, model = sum(len(path.fold.validation) for path in paths), paths[0].gated.model
    steps = sum(path.gated.steps for path in paths) + paths[-1].gated.steps
    if steps > _STEPS_FOR_FOLDS and rows >= 2 * _FEWEST_ROWS:
        return True
    is_small = rows < _ENOUGH_ROWS and math.prod(model.datum_shape) <= WIDEST
    is_sure = choice.is_major_sharp and rows >= _FEWEST_ROWS
    return choice.low == choice.high and (is_sure or not is_small)


def _limit(problem: Problem) -> int:
    """Return the most steps at one size."""
    training = problem.settings.training
    length = training.length(len(problem.training.rows))
    return length or max((training.max_steps or 0) // _SIZES_IN_MAX_STEPS, 1)


def _prune(
    problem: Problem, feed: Feed, fold: Fold, done: list[Path], width: int, floor: int
) -> Path:
    number = len(done)
    seed, limit = derive_seed(problem.model_seed(width), "fold", number), _limit(problem)
    model = problem.make_model(width, seed)
    gated = GatedModel(model, feed, fold.training, problem.settings.training, seed)
    start_linear(model, gated.part(fold.training))
    gated.loop.load(fresh=True)

    def report(size: int, steps: int) -> None:
        task = f"Fold {number + 1}, size {size}" if number else f"Size {size}"
        problem.progress.advance(task, min(steps, limit), limit)

    path = Path(gated, fold, floor, limit, report, done[0].gated.strength if done else None)
    checkpoints, saved_at = (
        problem.folder.checkpoints(f"fold{number}size_{width}"),
        time.monotonic(),
    )
    checkpoints.load(path.restore, range(2**62))
    while not path.is_done:
        path.advance()
        if checkpoints.folder and (
            path.is_done or time.monotonic() - saved_at > trainer.SAVE_EVERY / 3
        ):
            checkpoints.save(gated.steps, path.state())
            saved_at = time.monotonic()
    return path


def _check(paths: list[Path], choice: Choice) -> Check:
    steps = sum(path.gated.steps for path in paths)
    return Check(steps, choice.answer, choice.answer, choice.curve[-1 - choice.answer].loss)


def _conclude(
    problem: Problem, paths: list[Path], every: list[Path], choice: Choice, linear: int
) -> SearchResult:
    first, answer = paths[0], choice.answer
    low = choice.low
    if answer > 1 and answer in first.stages:  # The latents may lie on a thinner manifold.
        thickness = first.dimension(answer)
        low = min(low, max(round(thickness), 1)) if thickness < 0.75 * answer else low
    fields = {
        "latent_dim": answer,
        "informative_dim": answer,
        "latent_dim_range": (low, choice.high),
        "major_dim": choice.major,
        "linear_dim": linear,
        "loss_by_size": choice.curve,
        "trials": _trials(problem, first, answer),
        "checks": (_check(every, choice),),
    }
    status, cause = _status(problem, paths, choice)
    if answer:
        found = first.polish(answer)
        kl = latent_statistics.latent_kl(found.mean, found.variance)
        fit = fit_of_posteriors(found.mean, found.variance)
        gain = first.stages[0].loss - found.loss
        fields["fit"] = dataclasses.replace(
            fit, train_steps=first.gated.steps, loss=found.loss, held_out_gain=gain
        )
        if status == "ok":
            model, columns = answer_model(problem, first, kl, found.columns, choice.major)
            fields |= {"model": model, "columns": columns}
            if problem.folder.path and not columns:
                shown = examples(model, problem.held_out)
                problem.folder.add_evidence({f"{k}_{answer}": v for k, v in shown.items()})
    result = _result(problem, every, status, cause, **fields)
    rows = sum(len(path.fold.validation) for path in paths)
    return dataclasses.replace(result, notes=tuple(sentences.pruning(result, rows, len(paths))))


def _status(problem: Problem, paths: list[Path], choice: Choice) -> tuple[str, str]:
    limit, answer = _limit(problem), choice.answer
    deciding = [path.stage(answer - 1) for path in paths if answer > 1]
    deciding += [path.stage(problem.max_dim) for path in paths]
    if limit < _FEWEST_STEPS or (limit < _USUAL_LIMIT and any(each.was_cut for each in deciding)):
        return "undertrained", f"After {limit:,} steps at a size, the model was still learning."
    if not answer:
        return "no_structure", "No latent beats a model in which the columns are independent."
    if answer == problem.max_dim < math.prod(problem.preprocessing.output_shape):
        return "at_max_dim", f"All {answer} latents were needed, so the answer may lie beyond."
    return "ok", ""


def _trials(problem: Problem, path: Path, answer: int) -> tuple[Trial, ...]:
    """Measure FONDUE's two dimensions at the sizes next to the answer."""
    trials, width = [], max(path.stages)
    above = min((size for size in path.stages if size > answer), default=0)
    for size in sorted({answer - 1, answer, above} & set(path.stages) - {0}):
        began, stage, found = time.perf_counter(), path.stages[size], path.measure_sample(size)
        pair = found.mean, found.sampled[0]
        try:
            trial = gap.judge(size, *pair, problem.estimate, problem.max_gap, began)
        except DataError:  # There are too few distinct rows for an estimate.
            continue
        kl = latent_statistics.latent_kl(found.mean, found.variance)
        trials.append(
            dataclasses.replace(
                trial,
                train_steps=int(stage.steps),
                informative_dim=latent_statistics.informative_dim(kl),
                loss=float(stage.losses.mean()),
                model_dim=width,
            )
        )
        if not (problem.folder.earlier and problem.folder.earlier.trials):
            problem.folder.add_trial(trials[-1])
        problem.progress.trial(trials[-1])
    return tuple(trials)


def _result(
    problem: Problem, paths: list[Path], status: str, cause: str, **fields: object
) -> SearchResult:
    first = paths[0].gated
    problem.folder.add_evidence({f"curve_{first.model.latent_dim}": np.array(first.curve)})
    advice = None if status == "ok" else f"{cause} {remedy(status, problem.settings).text}".strip()
    result = SearchResult(
        latent_dim=None,
        informative_dim=None,
        status=status,
        data_dimension=problem.data_dimension,
        max_gap=problem.max_gap,
        trials=(),
        models_trained=len(paths),
        train_steps=sum(path.gated.steps for path in paths),
        seconds=0.0,
        advice=advice,
        stopped="failed" if status == "diverged" else "pruned",
    )
    return dataclasses.replace(result, **fields)  # type: ignore[arg-type]
