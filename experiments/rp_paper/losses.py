"""Tables 2 to 5 and Figures 1 to 3: the loss of each covariance on one dataset."""

from collections.abc import Sequence

import pandas as pd

from experiments.lab import writing
from experiments.lab.runner import Done, Experiment, Lab, provenance
from experiments.lab.scales import EMBEDDED
from experiments.rp_paper.models import Model, kinds, settings, sizes

TOTALS = ("loss", "loss_sd", "is_bound", "log_likelihood", "prior_log_likelihood")
TERMS = ("reconstruction", "kl", "is_bound")

_CAVEAT = (
    "The loss of rp below 100% is no bound on the likelihood, and can't be compared with others"
)
_DRAWN_RANKS = (None, 0.1, 0.5, 1.0)


def table(number: int, dataset: str, measures: Sequence[str] = TOTALS) -> Experiment:
    """Make a table with a row for each covariance and size, beside the published figures."""

    def write(lab: Lab, done: Done) -> None:
        found = {
            (j.source.name, j.covariance, j.rank, j.latent_dim): (j, result) for j, result in done
        }
        rows = []
        for name in (dataset, EMBEDDED) if lab.scale.name == "smoke" else (dataset,):
            for size in sizes(lab, name):
                for covariance, rank in kinds(lab):
                    own = found.get((name, covariance, rank, size))
                    rows.append(
                        {"dataset": name, "scale": lab.scale.name, "latent_dim": size}
                        | {"covariance": covariance, "rank": rank}
                        | {key: own[1][key] if own else None for key in (*measures, "train_steps")}
                        | {"reason": "" if own else lab.reason(name)}
                        | provenance([own] if own else [])
                    )
        stem = f"rp_table{number}"
        title = f"Random projections, Table {number}: test losses in nats. {_CAVEAT}"
        lab.table(
            stem,
            writing.with_published(pd.DataFrame(rows).astype({"rank": float}), stem, measures[1]),
            lab.caption(title, done),
        )

    return Experiment(lambda lab: settings(lab, Model, dataset), write)


def figure(number: int, dataset: str) -> Experiment:
    """Make a figure of the test loss against the latent size."""

    def jobs(lab: Lab) -> list[Model]:
        return [job for job in settings(lab, Model, dataset) if job.rank in _DRAWN_RANKS]

    def write(lab: Lab, done: Done) -> None:
        drawn = writing.lines(
            [
                {
                    "panel": job.source.name,
                    "line": job.label,
                    "x": job.latent_dim,
                    "y": result["loss"],
                }
                | {"error": result["loss_sd"], "dashed": not result["is_bound"]}
                for job, result in done
            ],
            "latent size J",
            "test loss (nats)",
        )
        title = f"Random projections, Figure {number}. {_CAVEAT}: it is dashed"
        lab.figure(f"rp_figure{number}", drawn, lab.caption(title, done))

    return Experiment(jobs, write)
