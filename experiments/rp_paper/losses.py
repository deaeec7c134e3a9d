"""Tables 2 to 5 and Figures 1 to 3: the loss of each covariance on one dataset."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from experiments.lab import writing
from experiments.lab.runner import Done, Experiment, Lab, provenance
from experiments.lab.scales import EMBEDDED
from experiments.rp_paper.models import Model, Setting, kinds, settings, sizes

TOTALS = ("loss", "loss_sd", "loss_with_n", "is_bound", "log_likelihood", "prior_log_likelihood")
TERMS = ("reconstruction", "kl", "kl_with_n", "is_bound")

_CAVEAT = (
    "The loss of rp below 100% is no bound on the likelihood, and can't be compared with others"
)
_WITH_N = "with_n subtracts n in the KL where equation 5 has J, as the authors seem to have done"
_DRAWN_RANKS = (None, 0.1, 0.5, 1.0)


def with_n(job: Setting, result: Any) -> dict[str, float]:
    """Return the loss and the KL of `rp` with n in place of equation 5's J.

    That adds the constant (J − n)/2, which changes nothing in the training.
    """
    if job.covariance != "rp":
        return {}
    shift = (job.latent_dim - job.n) / 2
    return {"loss_with_n": result["loss"] + shift, "kl_with_n": result["kl"] + shift}


def rows(lab: Lab, dataset: str, done: Done, measures: Sequence[str]) -> list[dict[str, Any]]:
    """Make a row for each covariance and size, which says why if it has no measurements."""
    found = {(j.source.name, j.covariance, j.rank, j.latent_dim): (j, result) for j, result in done}
    made = []
    for name in (dataset, EMBEDDED) if lab.scale.name == "smoke" else (dataset,):
        for size in sizes(lab, name):
            for covariance, rank in kinds(lab):
                own = found.get((name, covariance, rank, size))
                values = {**own[1], **with_n(*own)} if own else {}
                made.append(
                    {"dataset": name, "scale": lab.scale.name, "latent_dim": size}
                    | {"covariance": covariance, "rank": rank}
                    | {key: values.get(key) for key in (*measures, "train_steps")}
                    | {"reason": "" if own else lab.reason(name)}
                    | provenance([own] if own else [])
                )
    return made


def write_table(
    lab: Lab, name: str, published: str, made: list[dict[str, Any]], title: str, done: Done
) -> None:
    """Write our rows, with a published table's columns after our reading with n."""
    if not made:  # The flags left out every row.
        return
    ours = pd.DataFrame(made).astype({"rank": float})
    [last] = ours.filter(like="_with_n")
    caption = lab.caption(f"{title}: test losses in nats. {_CAVEAT}. {_WITH_N}", done)
    lab.table(name, writing.with_published(ours, published, last), caption)


def write_figure(lab: Lab, name: str, title: str, done: Done) -> None:
    """Draw the test loss against the latent size, and for `rp` also the reading with n."""
    points = []
    for job, result in done:
        point = {"panel": job.source.name, "x": job.latent_dim, "error": result["loss_sd"]}
        point["dashed"] = not result["is_bound"]
        points.append(point | {"line": job.label, "y": result["loss"]})
        if not result["is_bound"]:
            other = with_n(job, result)["loss_with_n"]
            points.append(point | {"line": f"{job.label}, with n for J", "y": other})
    drawn = writing.lines(points, "latent size J", "test loss (nats)")
    lab.figure(name, drawn, lab.caption(f"{title}. {_CAVEAT}: it is dashed", done))


def table(number: int, dataset: str, measures: Sequence[str] = TOTALS) -> Experiment:
    """Make one of the paper's tables, with our figures beside the published ones."""

    def write(lab: Lab, done: Done) -> None:
        name = f"rp_table{number}"
        made = rows(lab, dataset, done, measures)
        write_table(lab, name, name, made, f"Random projections, Table {number}", done)

    return Experiment(lambda lab: settings(lab, Model, dataset), write)


def figure(number: int, dataset: str) -> Experiment:
    """Make one of the paper's figures of the test loss."""

    def jobs(lab: Lab) -> list[Model]:
        return [job for job in settings(lab, Model, dataset) if job.rank in _DRAWN_RANKS]

    def write(lab: Lab, done: Done) -> None:
        write_figure(lab, f"rp_figure{number}", f"Random projections, Figure {number}", done)

    return Experiment(jobs, write)
