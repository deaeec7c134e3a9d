"""Describes a result, in the same words for the terminal, a notebook and the report."""

import collections
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from fondue_tf.errors import listing
from fondue_tf.records.results import HeldOutBy, TrainResult
from fondue_tf.records.searches import ColumnFit, SearchResult

Table: TypeAlias = tuple[list[str], list[list[str]]]

NO_BOUND = "This loss is not a bound on the likelihood, and can't be compared with other models'."

SALIENT = 0.3  # the usual least loading of a column that belongs to a factor

# The most factors whose loadings are printed. This many fill a line of 80 characters.
_MOST_PRINTED = 8
_MOST_PRINTED_COLUMNS = 100
# Above this many latents a user may prefer a smaller model, so the trade-off with the loss is
# shown.
_MANY = 24
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: object) -> str:
    """Return text with control characters escaped, so that a file name can't control a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def headline(result: SearchResult) -> str:
    """Return one line that gives the answer, or says that there is none."""
    if result.status == "no_structure" and result.held_out_by and result.held_out_by.kind == "time":
        return "No shared factors: the columns change independently, however alike they look."
    if result.status == "no_structure":
        return "No shared factors: the columns look independent."
    if result.status == "ok" and result.loss_by_size:
        return f"Latent size: {result.latent_dim}"
    if result.status != "ok":
        arrived = f" The search ended at {result.latent_dim}." if result.latent_dim else ""
        return f"No answer that can be trusted.{arrived}"
    in_use = "" if result.informative_dim is None else f" ({result.informative_dim} in use)"
    return f"Latent size: {result.latent_dim}{in_use}"


def explanation(result: SearchResult) -> list[str]:
    """Return the sentences that explain how the answer was reached."""
    said = list(result.notes)
    if result.straight_liners:
        said.append(_straight_liners(result))
    if result.derived:
        names = plain(listing([row["name"] for row in result.derived]))
        said.append(f"Not counted, since other columns fix them: {names}.")
    if result.runs:
        spread = "" if result.latent_dim_sd is None else f" (SD {result.latent_dim_sd:.1f})"
        said.append(f"This is seed {result.seed}, the median of {len(result.runs)}{spread}.")
    if result.status != "ok":
        return said
    if result.fit:
        said += _why_it_stopped(result, result.fit.train_steps)
    return said


def pruning(
    result: SearchResult, by: HeldOutBy, rows: int, folds: int, is_level: bool
) -> list[str]:
    """Say which of `prune`'s numbers to use for what, and how sure they are."""
    size = result.latent_dim or 0
    low, high = result.latent_dim_range or (size, size)
    said = [_uses(result)] if result.status == "ok" else []
    if low < size:
        said.append(f"As few as {low} may be as good.")
    if high > size > 0:
        said.append(_above(result, high))
    if result.surface_dim:
        said.append(f"The latents lie near a surface of only {result.surface_dim} dimensions.")
    if not is_level or size > _MANY:
        said.append(_trade_off(result, is_level))
    if result.fondue_dim:
        said.append(f"FONDUE's Algorithm 1, on the same wide model, gives {result.fondue_dim}.")
    elif result.trials:
        said.append("FONDUE's Algorithm 1 has no answer on the same wide model.")
    over = f", over {folds} folds" if folds > 1 else ""
    return [
        *said,
        f"Each size was judged on {rows:,} held-out rows{over}: {by.describe()}.",
        f"Parallel analysis, which sees only straight-line factors, counts {result.linear_dim}.",
    ]


def linear(result: SearchResult, rows: int, held_out: int, trending: int) -> list[str]:
    """Say which numbers of a linear answer to use for what, and how sure they are.

    `rows` is the number of rows that were counted, `held_out` the number behind the losses, and
    `trending` the number of columns with a steady trend.
    """
    low, high = result.latent_dim_range or (0, 0)
    said = [_uses(result)]
    if low < high:
        said.append(f"These rows allow from {low} to {high} factors.")
    if result.decided_by == "changes":
        said.append(
            "The rows are a series, so the factors were counted on its changes, of which there "
            f"are {rows:,}. The model and the loadings are those of the values themselves."
        )
    else:
        said.append(
            f"A linear model counted the factors that stand out from chance in {rows:,} rows."
        )
    if trending > 1:
        said.append(
            f"{trending} columns have a steady trend, which makes them correlate whether or not "
            "they share a cause. It takes one latent, unless it follows a factor of the changes."
        )
    best = min(result.loss_by_size, key=lambda row: row.loss).latent_dim
    if best < (result.latent_dim or 0):
        said.append(
            f"The loss on {held_out:,} held-out rows is least at {best}, since it takes more rows "
            "to measure a factor's loadings than to show that it is there."
        )
    return [*said, f"Parallel analysis of components counts {result.linear_dim}."]


def _straight_liners(result: SearchResult) -> str:
    found = (
        f"{len(result.straight_liners):,} rows give one answer to nearly every question, which can "
        "add a false factor. `straight_liners` in the JSON lists them."
    )
    if result.decided_by == "network":
        return f"{found} The network has seen them, so remove them and search again."
    return f"{found} The count and the loadings leave them out, but the model is trained on them."


def upper_bound(result: SearchResult, images: int) -> str:
    """Say that the answer is only an upper bound, because there are few images."""
    low, _ = result.latent_dim_range or (0, 0)
    return (
        f"Take {result.latent_dim} as an upper bound. From only {images:,} images a network can't "
        f"learn every bend, and uses spare latents instead. More images could need as few as {low}."
    )


def _uses(result: SearchResult) -> str:
    size, major = result.latent_dim, result.major_dim
    if major == size:
        return f"Use {size}, both to model the data and to describe it."
    return (
        f"Use {size} to model the data, as when you fill in, score or sample rows, and {major} "
        "to describe or plot it. The other latents are minor."
    )


def _above(result: SearchResult, high: int) -> str:
    loss = {row.latent_dim: row.loss for row in result.loss_by_size}
    gain = loss[0] - min(loss.values())
    share = (loss[result.latent_dim or 0] - loss.get(high, math.inf)) / gain
    if share <= 0:
        return f"There may be as many as {high} factors."
    return f"With {high} the loss may be lower, but only by {share:.1%} of the gain."


def _trade_off(result: SearchResult, is_level: bool) -> str:
    rows = result.loss_by_size[::-1]
    gain = rows[0].loss - min(row.loss for row in rows)
    enough = {
        next(row.latent_dim for row in rows if rows[0].loss - row.loss >= share * gain): share
        for share in (0.5, 0.8, 0.95)
    }
    sizes = ", ".join(f"{size} make over {share:.0%}" for size, share in enough.items())
    return f"{'' if is_level else 'The loss never levelled. '}Of the gain over no latent, {sizes}."


def _why_it_stopped(result: SearchResult, steps: int) -> list[str]:
    if result.stopped == "overfitting":
        return [f"It comes from {steps:,} steps, since more made the held-out loss worse."]
    if result.stopped != "settled":
        return []
    before = result.checks[-2].latent_dim
    change = "held" if before == result.latent_dim else f"moved only from {before}"
    return [f"The answer {change} when training was doubled to {steps:,} steps."]


def training(result: TrainResult) -> list[str]:
    """The loss of a trained model, and what it is made of."""
    if result.loss is None:
        return ["The training diverged."]
    best = result.best_step
    return [
        f"Held-out loss: {result.loss:.2f} nats",
        f"That is reconstruction {result.reconstruction:.2f} plus KL {result.kl:.2f}.",
        *([f"The weights kept are the best, of step {best:,}."] if best else []),
        *([] if result.is_bound else [NO_BOUND]),
    ]


def tally(runs: Sequence[Mapping[str, Any]]) -> str:
    """How many of a sweep's runs have each status."""
    counts = collections.Counter(run["status"] for run in runs)
    return f"{len(runs)} runs: " + ", ".join(f"{n} {status}" for status, n in counts.items())


def trial_table(result: SearchResult) -> Table:
    """The sizes examined, in order, without the columns that this method leaves empty."""
    if result.loss_by_size:
        return _loss_table(result)
    titles = ["size", "mean dim", "sampled dim", "gap", "passes", "in use", "loss"]
    rows = [
        [
            str(trial.latent_dim),
            *(cell(x, ".2f") for x in (trial.mean_dimension, trial.sampled_dimension, trial.gap)),
            "yes" if trial.passed else "no",
            cell(trial.informative_dim),
            cell(trial.loss, ".1f"),
        ]
        for trial in result.trials
    ]
    kept = [n for n in range(len(titles)) if any(row[n] != "-" for row in rows)]
    return [titles[n] for n in kept], [[row[n] for n in kept] for row in rows]


def _loss_table(result: SearchResult) -> Table:
    """Return the held-out loss of the sizes up to a little past the answer."""
    best = min(row.loss for row in result.loss_by_size)
    last = (result.latent_dim_range or (0, 0))[1] + 2
    marks = {result.major_dim: "major", result.latent_dim: "answer"}
    return ["size", "held-out loss", "above the best", "±", ""], [
        [
            str(row.latent_dim),
            *(f"{x:.2f}" for x in (row.loss, row.loss - best, row.standard_error)),
            marks.get(row.latent_dim, ""),
        ]
        for row in reversed(result.loss_by_size)
        if row.latent_dim <= last and row.trained
    ]


def loadings_table(result: SearchResult) -> Table | None:
    """The major loadings, as R's psych prints them: by factor, and blank where they are small.

    Returns None if there are none, or too many to read in a terminal.
    """
    major = result.major_dim or 0
    if not (0 < len(result.columns) <= _MOST_PRINTED_COLUMNS and 0 < major <= _MOST_PRINTED):
        return None

    def place(column: ColumnFit) -> tuple[int, float]:
        sizes = [abs(loading) for loading in column.loadings[:major]]
        return sizes.index(max(sizes)) if max(sizes) >= SALIENT else major, -max(sizes)

    rows = [
        [
            plain(column.name),
            *(f"{x:.2f}" if abs(x) >= SALIENT else "" for x in column.loadings[:major]),
            f"{column.explained:.0%}",
        ]
        for column in sorted(result.columns, key=place)
    ]
    return ["column", *(f"z{number}" for number in range(major)), "explained"], rows


def seed_table(result: SearchResult) -> Table:
    """The answer of each seed."""
    return ["seed", "size", "in use", "status", "steps"], [
        [*map(cell, (run.seed, run.latent_dim, run.informative_dim, run.status, run.train_steps))]
        for run in result.runs
    ]


def cell(value: object, form: str = "") -> str:
    """Format a value for a table's cell, with `-` for None."""
    if isinstance(value, float) and not form:
        form = ".6g"
    return "-" if value is None else plain(format(value, form))
