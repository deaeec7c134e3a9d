"""FONDUE's Table 8: the latent sizes with other numbers of neighbours. k = 20 is Table 1."""

from experiments.fondue_paper import searches
from experiments.lab import runner
from experiments.lab.jobs import Job
from experiments.lab.runner import Done, Experiment, Lab


def jobs(lab: Lab) -> list[Job]:
    first = searches.searches(lab)
    return [*first, *(searches.OtherNeighbors(job.source, job.scale, job.seed) for job in first)]


def write(lab: Lab, done: Done) -> None:
    *smaller, usual = searches.NEIGHBORS
    shared = [(job, result) for job, result in done if "by_k" in result]
    by_k: dict[int, Done] = {
        k: [
            (job, result["by_k"][str(k)] | {key: result[key] for key in ("data", "device")})
            for job, result in shared
        ]
        for k in smaller
    }
    by_k[usual] = [each for each in done if "by_k" not in each[1]]
    rows = [searches.row(lab, name, by_k[k], k=k) for name in searches.datasets(lab) for k in by_k]
    for row in rows:
        del row["seconds"]  # The searches share their models, so none has a time of its own.
    title = "latent sizes by the estimator's k. Below 20, a status judges the gap alone"
    searches.write_table(lab, 8, rows, title, done)


EXPERIMENT = Experiment(jobs, write)

if __name__ == "__main__":
    runner.reproduce(EXPERIMENT)
