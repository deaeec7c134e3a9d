"""The `prune` method: count the factors with a linear model, or else by pruning a network.

The network starts wide, and drops latents for as long as the held-out loss stays as good. The
method is this package's own, and doesn't come from the papers.
"""

import contextlib
import dataclasses
import math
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
from fondue_tf.search.fits import fit_of_posteriors
from fondue_tf.search.fondue.beside import fondue_fields
from fondue_tf.search.linear.verdict import Verdict
from fondue_tf.search.problem import Problem
from fondue_tf.search.pruning import linear_answer, rules
from fondue_tf.search.pruning.answer import describe
from fondue_tf.search.pruning.choice import Choice, choose, tolerance
from fondue_tf.search.pruning.folds import Plan, prune, step_limit
from fondue_tf.search.pruning.parallel_analysis import linear_dim
from fondue_tf.search.pruning.path import Pruning
from fondue_tf.training.feeding import Feed

# The rows from which the data's intrinsic dimension is estimated. A rough estimate is enough, since
# it mainly guides the starting width.
_ROUGH_ROWS = 2_000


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
    """Return the linear model's answer if that model is enough, and otherwise prune the network."""
    schema = problem.models.schema
    linear = linear_dim(
        Part(problem.splitter.data, problem.splitter.evidence), schema, problem.settings.seed
    )
    known: dict[str, Any] = {"data_dimension": _rough_dimension(problem), "linear_dim": linear}
    verdict = linear_answer.verdict_on(problem)
    if verdict and verdict.count.size > _widest(problem):
        verdict = None
    if verdict and verdict.straight_liners:
        known["straight_liners"] = _in_source(problem, verdict.straight_liners)
    if verdict and not verdict.why_not_enough:
        count = verdict.count
        problem.progress.note(f"A linear model is enough, and counts {count.size}.")
        high = min(count.high, _widest(problem))
        return linear_answer.conclude(problem, verdict, latent_dim_range=(count.low, high), **known)
    if verdict:
        problem.progress.note(f"A linear model isn't enough, since {verdict.why_not_enough}.")
    return _search_network(problem, verdict, known)


def _in_source(problem: Problem, rows: tuple[int, ...]) -> tuple[int, ...]:
    """Return where some rows are in the source. A run folder keeps these, and never an id."""
    positions = problem.splitter.data.positions
    return rows if positions is None else tuple(positions[list(rows)].tolist())


def _widest(problem: Problem) -> int:
    schema = problem.models.schema
    widest = min(problem.max_dim, math.prod(schema.output_shape))
    # The encoder of so wide a table reads only principal components, and latents beyond their
    # number would have nothing to encode.
    if schema.kinds and schema.output_shape[0] > WIDEST:
        return min(widest, getattr(schema, "components", widest))
    return widest


def _search_network(
    problem: Problem, verdict: Verdict | None, known: dict[str, Any]
) -> SearchResult:
    """Prune one fold, and then others for as long as the answer isn't sharp."""
    schema = problem.models.schema
    pool, folds = problem.splitter.folds()
    feed = Feed(pool, schema, hides=True)
    linear = known["linear_dim"]
    dimension = known["data_dimension"]
    widest = _widest(problem)
    floor = min(linear, math.ceil(2 * (dimension or linear)))
    if schema.kind == "counts":
        # On real count data, parallel analysis and the intrinsic dimension are both several times
        # too high.
        floor = min(floor, rules.LEAST_WIDTH)
    if 0 < (strong := getattr(schema, "strong", 0)) <= rules.CURVED * (dimension or 0):
        # Photographs are nearly linear, and need about one latent for each strong component.
        floor = strong
    width = min(max(rules.LEAST_WIDTH, math.ceil(rules.SPARE * floor)), widest)
    problem.progress.note(f"Parallel analysis counts {linear}. Pruning starts from {width}.")
    paths: list[Pruning] = []  # the folds at the present width
    every: list[Pruning] = []  # the folds at every width tried so far
    while True:
        most = width - max(round((1 - rules.LEVELLED) * width), 1)
        strength = float(paths[0].model.prior_strength.numpy()) if paths else None
        plan = Plan(width, floor, most if width < widest else width, strength)
        pruned = prune(problem, feed, folds, _next_folds(problem, pool, folds, len(paths)), plan)
        paths += pruned
        every += pruned
        if any(path.has_diverged for path in pruned):
            return _result(problem, every, "diverged", "", **known)
        answer, is_level = most + 1, False
        if not any(path.is_too_narrow for path in pruned):
            units = _held_out_units(problem, pool, folds[: len(paths)])
            losses = np.hstack([path.losses() for path in paths])
            trained = {size for path in paths for size in path.stages}
            choice = choose(losses, units, trained)
            problem.progress.check(_check(every, choice))
            answer, is_level = choice.answer, _is_level(choice, most)
            if not schema.is_image:  # Later folds can hurry past the sizes that are clearly spare.
                floor = min(floor, choice.high + rules.SIZES_BEYOND)
        if not is_level and width < widest:
            paths, floor, width = [], answer, min(2 * width, widest)
            problem.progress.note(f"The loss is still falling, so pruning starts from {width}.")
        elif len(paths) == len(folds) or _is_enough(problem, choice, paths, units):
            return _conclude(problem, paths, every, choice, verdict, known, answer <= most)


def _next_folds(problem: Problem, pool: Part, folds: list[Fold], done: int) -> range:
    """Return the indices of the next fold and of any later folds that are sure to be needed.

    The first fold runs alone, since it chooses the prior's strength and the width for the others.
    """
    stop = done + 1
    if done and not problem.models.schema.is_image:
        while stop < len(folds) and _are_few(problem, _held_out_units(problem, pool, folds[:stop])):
            stop += 1
    return range(done, stop)


def _held_out_units(problem: Problem, pool: Part, folds: list[Fold]) -> np.ndarray:
    """Return the unit (row, group or stretch of time) of each row that these folds hold out."""
    return problem.splitter.units[pool.rows[np.concatenate([fold.validation for fold in folds])]]


def _are_few(problem: Problem, units: np.ndarray) -> bool:
    """Tell whether too few rows or units are held out to trust even a sharp answer."""
    rows = len(units)
    # A row of very many values is strong evidence by itself, so a few such rows are enough.
    is_wide = math.prod(problem.models.example.datum_shape) > WIDEST
    has_few_rows = rows < rules.FEWEST_ROWS and not is_wide
    return has_few_rows or len(np.unique(units)) < min(rules.FEWEST_UNITS, rows)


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


def _is_enough(problem: Problem, choice: Choice, paths: list[Pruning], units: np.ndarray) -> bool:
    """Return whether another fold would change too little, or cost too much."""
    rows = len(units)
    # The total if one more fold were pruned, and took as long as the last.
    steps = sum(path.trainer.step for path in paths) + paths[-1].trainer.step
    budget = rules.STEPS_FOR_FOLDS * (2 if rows < rules.FEWEST_UNITS else 1)
    if problem.models.schema.is_image and steps > budget:
        return True  # For a small set of images, report a wide range rather than train for long.
    if _are_few(problem, units):
        return False
    return choice.is_sharp or (steps > rules.STEPS_FOR_FOLDS and rows >= 2 * rules.FEWEST_ROWS)


def _check(paths: list[Pruning], choice: Choice) -> Check:
    steps = sum(path.trainer.step for path in paths)
    return Check(steps, choice.answer, None, choice.curve[-1 - choice.answer].loss)


def _conclude(
    problem: Problem,
    paths: list[Pruning],
    every: list[Pruning],
    choice: Choice,
    verdict: Verdict | None,
    fields: dict[str, Any],
    is_level: bool,
) -> SearchResult:
    first, answer = paths[0], choice.answer
    status, cause = _status(problem, paths, choice, is_level)
    if verdict and status in ("ok", "no_structure") and _overrules(problem, verdict, answer):
        count = verdict.count
        low = count.low if verdict.is_straight else 1
        fields["latent_dim_range"] = max(low, answer), max(count.high, choice.high)
        return linear_answer.conclude(problem, verdict, **fields, **_work(every))
    if answer > 1 and answer in first.stages:  # The latents may lie on a thinner surface.
        thickness = first.dimension(answer)
        is_thin = thickness < rules.THIN * answer and answer <= rules.FEW_LATENTS
        fields["surface_dim"] = max(round(thickness), 1) if is_thin else None
    low, high = _range(problem, paths, choice, verdict, fields)
    if status == "no_structure" and high:
        status, cause = "inconclusive", "There may be a faint factor, or it may be chance."
    rows = sum(len(path.fold.validation) for path in paths)
    fields |= {"latent_dim": answer, "latent_dim_range": (low, high), "decided_by": "network"}
    fields |= {"major_dim": choice.major, "loss_by_size": choice.curve}
    fields["checks"] = (_check(every, choice),)
    if problem.models.schema.is_image and answer and fields["data_dimension"]:
        fields |= _beside(problem, first, fields["data_dimension"])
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
    if status == "ok" and _has_few_images(problem, choice):
        notes.insert(0, sentences.upper_bound(result, len(problem.training.rows)))
    return dataclasses.replace(result, notes=tuple(notes))


def _overrules(problem: Problem, verdict: Verdict, answer: int) -> bool:
    """Tell whether the linear count, being higher, should replace the network's answer.

    It tests all the rows, so it can find factors that the network's held-out rows can't confirm.
    """
    read_most = verdict.values.shape[1] >= rules.MOSTLY_NUMBERS * len(problem.models.schema.kinds)
    return verdict.count.size > answer and ((verdict.is_straight and read_most) or not answer)


def _range(
    problem: Problem,
    paths: list[Pruning],
    choice: Choice,
    verdict: Verdict | None,
    fields: dict[str, Any],
) -> tuple[int, int]:
    """Return the fewest and the most latents that the data may need."""
    answer = choice.answer
    is_trying = answer > 1 and any(path.stage(answer - 1).was_cut for path in paths)
    low = min(choice.low, answer - is_trying)
    high = choice.high
    # The network found no factor. The linear model's test is both more sensitive and less easily
    # fooled, so it alone says how many there may be.
    if verdict and verdict.is_straight and not answer:
        return 0, verdict.count.high
    # Straight-liners may have given the network a factor that the linear count rightly lacks.
    if verdict and verdict.is_straight and verdict.straight_liners:
        return min(low, verdict.count.size), max(high, verdict.count.high)
    if verdict and verdict.is_straight:
        return max(low, min(verdict.count.low, answer)), max(high, verdict.count.high)
    if not (answer and _has_few_images(problem, choice)):
        return low, high
    if sum(len(path.fold.validation) for path in paths) < rules.FEWEST_ROWS:
        # So few held-out rows can't rule out that a wider model is better, or that a small size did
        # well in one fold by luck. Widen the range at both ends.
        low = min(low, *(choose(path.losses()).answer or low for path in paths))
        high = max(high, choice.sure)
    with_more = answer * math.sqrt(len(problem.training.rows) / rules.ENOUGH_IMAGES)
    with_more = max(with_more, rules.OF_DIMENSION * (fields["data_dimension"] or 0), 1)
    return min(low, int(with_more), fields.get("surface_dim") or low), high


def _has_few_images(problem: Problem, choice: Choice) -> bool:
    """Tell whether more images could teach the network to do with fewer latents."""
    enough = rules.MANY if choice.major == choice.answer else rules.ENOUGH_IMAGES
    return problem.models.schema.is_image and len(problem.training.rows) < enough


def _work(paths: list[Pruning]) -> dict[str, Any]:
    steps = sum(path.trainer.step for path in paths)
    return {"models_trained": len(paths), "train_steps": steps}


def _beside(problem: Problem, path: Pruning, dimension: float) -> dict[str, Any]:
    """Return the result's fields for FONDUE's Algorithm 1, run on the pruned network.

    It uses the stage whose loss was least. The first stage won't do, since none of its latents is
    passive yet.
    """
    size = min(filter(None, path.stages), key=lambda size: path.stages[size].loss)
    feed, weights = Feed(_rough_rows(problem), problem.models.schema), path.trainer.kept[str(size)]
    measured = path.trainer.measure(np.arange(len(feed)), feed, weights, path.stages[size].gates)
    return fondue_fields(problem, measured, path.model.latent_dim, dimension)


def _status(
    problem: Problem, paths: list[Pruning], choice: Choice, is_level: bool
) -> tuple[str, str]:
    limit, answer, first = step_limit(problem), choice.answer, paths[0]
    # The sizes whose training must not have been cut short. The size just below the answer is one
    # of them only if the limit on steps is lower than usual. Otherwise it merely widens the range.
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
        stopped="failed" if status == "diverged" else "pruned",
        **_work(paths),
        **fields,
    )
