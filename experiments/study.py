"""Every method on the same data, against the goals: `make study`.

The work goes in order of worth, and the tables are written after each round, so a study that is
cut short still says something. A rerun skips what is done.
"""

import dataclasses
from collections.abc import Iterator

from experiments.lab import session
from experiments.lab.session import Done, Lab
from experiments.studies import summary
from experiments.studies.cases import CASES
from experiments.studies.searches import Search

_LADDER = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
_SEEDS = 3


def experiment(lab: Lab) -> None:
    lab.runs = lab.results / "runs" / "study"
    named = [name for name, case in CASES.items() if not case.make]
    sources = {source.name: source for source in lab.sources(named, embedded=False)}
    cases = [name for name in CASES if name in sources or (CASES[name].make and lab.wants(name))]
    seeds = range(lab.seeds_given or _SEEDS)

    def each(method: str, seed: int, images: bool = True) -> list[Search]:
        chosen = [name for name in cases if images or not CASES[name].is_image]
        return [Search(name, sources.get(name), method, seed) for name in chosen]

    done = lab.run(each("single", 0) + each("fondue", 0))
    rounds = [
        list(_grids(done)),
        each("variable_types", 0),
        *(each("single", seed) for seed in seeds[1:]),
        *(each("fondue", seed, images=False) for seed in seeds[1:]),
    ]
    for jobs in rounds:
        done += lab.run(jobs)
        summary.write(lab, done, show=jobs is rounds[-1])


def _grids(done: Done) -> Iterator[Search]:
    """Sizes around the data's dimension, and the answer, each trained as long as `single`."""
    for job, result in done:
        if job.method == "single":
            dimension = result["data_dimension"]
            around = [size for size in _LADDER if dimension / 2 <= size <= max(2.5 * dimension, 6)]
            sizes = tuple(sorted({2, *around, result["latent_dim"] or 2}))
            steps = result["fit"]["train_steps"]
            yield dataclasses.replace(job, method="grid", sizes=sizes, steps=steps)


if __name__ == "__main__":
    session.main(experiment, datasets=CASES)
