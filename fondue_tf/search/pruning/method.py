"""Drops latents from one wide model while the held-out loss stays as good. This method is ours."""

import contextlib
import dataclasses
import math
import time
from typing import Any

import numpy as np

from fondue_tf.data.dataset import Part
from fondue_tf.datasets.splitting import Fold
from fondue_tf.errors import ConfigError, DataError, TooFewPointsError
from fondue_tf.evaluation.losses import why_no_better
from fondue_tf.preprocessing.base import dense_sample
from fondue_tf.preprocessing.factors import WIDEST
from fondue_tf.prose import sentences
from fondue_tf.prose.advice import advice
from fondue_tf.records import Check, SearchResult
from fondue_tf.records.seeds import derive_seed
from fondue_tf.search.fits import fit_of_posteriors
from fondue_tf.search.fondue.beside import fondue_fields
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning import rules
from fondue_tf.search.pruning.answer import describe
from fondue_tf.search.pruning.choice import Choice, choose, tolerance
from fondue_tf.search.pruning.parallel_analysis import linear_dim
from fondue_tf.search.pruning.path import Pruning
from fondue_tf.training import trainer as training
from fondue_tf.training.callbacks import watching
from fondue_tf.training.feeding import Feed

_ROUGH_ROWS = 2_000  # for the data's dimension, which only guides the first width


def check(problem: Problem) -> None:
    """Refuse a model whose latents can't be turned off singly, and too few rows."""
    if problem.models.function and problem.models.example.covariance.latent_axes() is None:
        raise ConfigError(
            "`method=prune` needs a model function whose covariance is diagonal. Search with one "
            "and train yours at that size, or use `method=single`."
        )
    if (count := len(problem.splitter.rows)) < rules.FEWEST_TO_SEARCH:
        besides, remedy = "", "if the columns are the samples, add --transpose"
        if copies := problem.splitter.held_out_by.copies:
            besides, remedy = f" besides {copies:,} copies", "add --groups=none to count those"
        raise TooFewPointsError(
            f"{problem.splitter.data.name} has {count} rows{besides}, and a search needs at least "
            f"{rules.FEWEST_TO_SEARCH}. Give more rows, or {remedy}."
        )


def search(problem: Problem) -> SearchResult:
    """Prune one fold, and then others for as long as the answer isn't sharp."""
    schema, (pool, folds) = problem.models.schema, problem.splitter.folds()
    feed, dimension = Feed(pool, schema, hides=True), _rough_dimension(problem)
    linear = linear_dim(pool, schema, problem.settings.seed)
    known: dict[str, Any] = {"data_dimension": dimension, "linear_dim": linear}
    widest = min(problem.max_dim, math.prod(schema.output_shape))
    if schema.kinds and schema.output_shape[0] > WIDEST:  # More latents would have nothing to read.
        widest = min(widest, getattr(schema, "components", widest))
    floor = min(linear, math.ceil(2 * (dimension or linear)))
    if schema.kind == "counts":
        floor = min(floor, rules.LEAST_WIDTH)  # On real counts, both read several times high.
    if 0 < (strong := getattr(schema, "strong", 0)) <= rules.CURVED * (dimension or 0):
        floor = strong  # Photographs are nearly linear, and need about this many.
    width = min(max(rules.LEAST_WIDTH, math.ceil(rules.SPARE * floor)), widest)
    problem.progress.note(f"Parallel analysis counts {linear}. Pruning starts from {width}.")
    paths, every = list[Pruning](), list[Pruning]()
    while True:
        most = width - max(round((1 - rules.LEVELLED) * width), 1)
        plan = width, floor, most if width < widest else width
        paths.append(path := _prune(problem, feed, folds[len(paths)], paths, *plan))
        every.append(path)
        if path.has_diverged:
            return _result(problem, every, "diverged", "", **known)
        answer, is_level = most + 1, False
        if not path.is_too_narrow:
            units = [problem.splitter.units[pool.rows[each.fold.validation]] for each in paths]
            losses, trained = (
                np.hstack([each.losses() for each in paths]),
                {n for each in paths for n in each.stages},
            )
            choice = choose(losses, np.concatenate(units), trained)
            problem.progress.check(_check(every, choice))
            answer, is_level = choice.answer, _is_level(choice, most)
        if not is_level and width < widest:
            paths, floor, width = [], answer, min(2 * width, widest)
            problem.progress.note(f"The loss is still falling, so pruning starts from {width}.")
        elif len(paths) == len(folds) or _is_enough(
            choice, paths, len(np.unique(np.hstack(units)))
        ):
            return _conclude(problem, paths, every, choice, known, is_level=answer <= most)


def _rough_rows(problem: Problem) -> Part:
    return dense_sample(problem.sample, _ROUGH_ROWS, problem.models.schema)


def _rough_dimension(problem: Problem) -> float | None:
    schema, rows = problem.models.schema, _rough_rows(problem)
    with contextlib.suppress(DataError):  # Too many ties allow no estimate.
        return problem.estimate(schema.linear(schema.batch(rows)).values).result.dimension
    return None


def _is_level(choice: Choice, most: int) -> bool:
    """Return whether the widest sizes, from `most` up, gain next to nothing."""
    top = [row for row in choice.curve if row.trained and row.latent_dim >= most][-1]
    best = min(choice.curve, key=lambda row: row.loss)
    allowed = max(
        tolerance(choice.curve[-1].loss - best.loss) / 2, rules.ERRORS * top.standard_error
    )
    is_flat = best.latent_dim <= top.latent_dim or top.loss - best.loss <= allowed
    return choice.answer <= most and is_flat


def _is_enough(choice: Choice, paths: list[Pruning], units: int) -> bool:
    """Return whether another fold would change too little, or cost too much."""
    rows, model = sum(len(path.fold.validation) for path in paths), paths[0].model
    steps = sum(path.trainer.step for path in paths) + paths[-1].trainer.step
    budget = rules.STEPS_FOR_FOLDS * (2 if rows < rules.FEWEST_UNITS else 1)
    if model.preprocessing.is_image and steps > budget:
        return True  # A few images get a wide range, rather than a long wait.
    if units < min(rules.FEWEST_UNITS, rows):
        return False
    if steps > rules.STEPS_FOR_FOLDS and rows >= 2 * rules.FEWEST_ROWS:
        return True
    return choice.is_sharp and (rows >= rules.FEWEST_ROWS or math.prod(model.datum_shape) > WIDEST)


def _limit(problem: Problem) -> int:
    """Return the most steps at one size."""
    settings = problem.settings.training
    length = settings.length(len(problem.training.rows))
    return length or max((settings.max_steps or 0) // rules.SIZES_IN_MAX_STEPS, 1)


def _prune(
    problem: Problem, feed: Feed, fold: Fold, done: list[Pruning], width: int, floor: int, most: int
) -> Pruning:
    number, limit = len(done), _limit(problem)
    seed = derive_seed(problem.model_seed(width), "fold", number)
    # Only a diagonal covariance lets a latent be turned off. Another is trained at the answer.
    model = problem.models.make(width, seed, covariance="diagonal", rank=None)
    model.start(feed.rows(fold.training))
    trainer = training.Trainer(
        model, feed, problem.settings, seed, rows=fold.training, averages=True
    )

    def report(size: int, steps: int) -> None:
        task = f"Fold {number + 1}, size {size}" if number else f"Size {size}"
        problem.progress.advance(task, min(steps, limit), limit)

    strength = float(done[0].model.prior_strength.numpy()) if done else None
    path, saved_at = Pruning(trainer, fold, floor, most, limit, report, strength), time.monotonic()
    if checkpoints := problem.folder.checkpoints(f"fold{number}width_{width}"):
        checkpoints.load(path.restore, range(2**62))
    with watching(problem.callbacks, trainer, limit * width, problem.held_out):
        while not path.is_done:
            path.advance()
            is_due = path.is_done or time.monotonic() - saved_at > training.SAVE_EVERY / 3
            if checkpoints and is_due:
                checkpoints.save(trainer.step, path.state())
                saved_at = time.monotonic()
    return path


def _check(paths: list[Pruning], choice: Choice) -> Check:
    steps = sum(path.trainer.step for path in paths)
    return Check(steps, choice.answer, None, choice.curve[-1 - choice.answer].loss)


def _conclude(
    problem: Problem,
    paths: list[Pruning],
    every: list[Pruning],
    choice: Choice,
    fields: dict[str, Any],
    is_level: bool,
) -> SearchResult:
    first, answer = paths[0], choice.answer
    if answer > 1 and answer in first.stages:  # The latents may lie on a thinner surface.
        thickness = first.dimension(answer)
        is_thin = thickness < rules.THIN * answer and answer <= rules.FEW_LATENTS
        fields["surface_dim"] = max(round(thickness), 1) if is_thin else None
    is_trying = answer > 1 and any(path.stage(answer - 1).was_cut for path in paths)
    low, high = min(choice.low, answer - is_trying), choice.high
    rows = sum(len(path.fold.validation) for path in paths)
    if problem.models.schema.is_image and answer and rows < rules.FEWEST_ROWS:
        # So few can't show that a wider model is no better, or that one fold's success was luck.
        # Nor can they pull a bent surface flat, unless the start is lucky.
        each = (choose(path.losses()).answer or low for path in paths)
        low, high = min(low, *each, fields.get("surface_dim") or low), max(high, choice.sure)
    fields |= {"latent_dim": answer, "latent_dim_range": (low, high)}
    fields |= {"major_dim": choice.major, "loss_by_size": choice.curve}
    fields["checks"] = (_check(every, choice),)
    if problem.models.schema.is_image and answer and fields["data_dimension"]:
        fields |= _beside(problem, first, fields["data_dimension"])
    status, cause = _status(problem, paths, choice, is_level)
    if answer:
        found = first.polish(answer)
        fields["fit"] = dataclasses.replace(
            fit_of_posteriors(found.mean, found.variance),
            train_steps=first.trainer.step,
            loss=found.loss,
            held_out_gain=first.stages[0].loss - found.loss,
        )
        fields |= describe(problem, paths, found, choice.major) if status == "ok" else {}
    result = _result(problem, every, status, cause, **fields)
    notes = sentences.pruning(result, problem.splitter.held_out_by, rows, len(paths), is_level)
    return dataclasses.replace(result, notes=tuple(notes))


def _beside(problem: Problem, path: Pruning, dimension: float) -> dict[str, Any]:
    """Run FONDUE on the wide model where its loss was least. At first, no latent is passive."""
    size = min(filter(None, path.stages), key=lambda size: path.stages[size].loss)
    feed, weights = Feed(_rough_rows(problem), problem.models.schema), path.trainer.kept[str(size)]
    measured = path.trainer.measure(np.arange(len(feed)), feed, weights, path.stages[size].gates)
    return fondue_fields(problem, measured, path.model.latent_dim, dimension)


def _status(
    problem: Problem, paths: list[Pruning], choice: Choice, is_level: bool
) -> tuple[str, str]:
    limit, answer, first = _limit(problem), choice.answer, paths[0]
    # With the usual time to catch up, a smaller size that is still trying only widens the range.
    deciding = [problem.max_dim, answer, max(answer - (limit < rules.USUAL_STEPS), 0)]
    if limit < rules.FEWEST_STEPS or any(p.stage(n).was_cut for p in paths for n in deciding):
        return "undertrained", f"After {limit:,} steps at a size, the model was still learning."
    if first.stage(answer).loss >= first.baseline:
        first.trainer.loop.store()
        if (mistake := why_no_better(first.model)) or answer:
            return "collapsed", f"The model is no better than guessing the mean. {mistake}"
    if not answer:
        return "no_structure", "No latent beats a model in which the columns are independent."
    if not is_level and problem.max_dim < math.prod(first.model.datum_shape):
        return "at_max_dim", f"The loss had not levelled at {problem.max_dim} latents."
    return "ok", ""


def _result(
    problem: Problem, paths: list[Pruning], status: str, cause: str, **fields: Any
) -> SearchResult:
    first = paths[0].trainer
    problem.folder.add_evidence({f"curve_{first.model.latent_dim}": np.array(first.curve)})
    return SearchResult(
        status,
        advice=advice(status, cause, problem.settings),
        models_trained=len(paths),
        train_steps=sum(path.trainer.step for path in paths),
        stopped="failed" if status == "diverged" else "pruned",
        **fields,
    )
