"""The random-projection paper's Table 2 and Figure 1, after as much training as it seems to have.

Every model stops at the step at which our `diagonal` of 50 latents reaches the published loss.
"""

from experiments.lab import runner
from experiments.lab.runner import Done, Experiment, Lab
from experiments.rp_paper import grids, losses, matching
from experiments.rp_paper.models import settings

_SIZES = (10, 50, 100)
_RANKS = (None, 0.1)


def jobs(lab: Lab) -> list[matching.Matched]:
    every = settings(lab, matching.Matched, "mnist")
    return [job for job in every if job.latent_dim in _SIZES and job.rank in _RANKS]


def write(lab: Lab, done: Done) -> None:
    title = f"Random projections, Table 2 by size{_length(done)}"
    rows = losses.rows(lab, "mnist", done, losses.TOTALS)
    rows = [row for row in rows if row["latent_dim"] in _SIZES and row["rank"] in _RANKS]
    losses.write_table(lab, "rp_by_size", "rp_table2", rows, title, done)
    losses.write_figure(lab, "rp_by_size", title, done)
    models = [(job.model(int(result["train_steps"])), result) for job, result in done]
    grids.write(lab, "rp_by_size_grid", f"{title}. Stochastic reconstructions", models)


def _length(done: Done) -> str:
    """Say how long the models were trained, and whether that met the published loss."""
    clauses = {
        f"after {result['train_steps']:,.0f} steps on {job.source.name}, where diagonal at J = "
        f"{matching.SIZE} {'first reaches' if result['is_reached'] else 'has NOT yet reached'} "
        f"the published {job.matching.target:g}": None
        for job, result in done
    }
    return "".join(f", {clause}" for clause in clauses)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
