"""What moves the answer: `make sensitivity`.

The length of training and the ranking of the latents, on CIFAR-10, which has no sharp answer;
and the noise scale, on tables.
"""

import pandas as pd

from experiments.lab import runner
from experiments.lab.runner import Done, Lab, provenance
from experiments.studies.cases import CASES
from experiments.studies.rankings import Rankings
from experiments.studies.searches import Search, at_hand

_NOISE_SCALES = {
    "wine": (0.25, 0.5, 1.0, 2.0, 4.0),
    "8in100x5000_curved_units": (0.25, 0.5, 1.0, 2.0, 4.0),
    "5in2000x2000_curved": (1.0, 2.0, 4.0),  # Below these it takes many minutes to settle.
}


def experiment(lab: Lab) -> None:
    lab.runs = lab.results / "runs" / "study"
    photographs, seeds = at_hand(lab, ["cifar10"]).items(), range(lab.seeds_given or 1)
    wide = [Rankings(*case, seed) for case in photographs for seed in seeds]
    separate = [Search(*case, "fondue", seed) for case in photographs for seed in seeds]
    noisy = [
        Search(name, None, "single", 0, noise_scale=scale)
        for name in at_hand(lab, _NOISE_SCALES)
        for scale in _NOISE_SCALES[name]
    ]
    done = lab.run([*wide, *separate, *noisy])
    hardware = f"Hardware: {provenance(done)['hardware']}."
    lengths = by_length(lab.finished(wide), lab.finished(separate))
    lab.table("sensitivity_length", lengths, f"The answer on CIFAR-10, for each seed. {hardware}")
    lab.table("sensitivity_noise", by_noise(lab.finished(noisy)), f"With one seed. {hardware}")


def by_length(wide: Done, separate: Done) -> pd.DataFrame:
    """The two rankings of `single`, beside `fondue` at the same steps a model."""
    rows = {
        (row["steps"], job.seed): row | {"seed": job.seed}
        for job, result in wide
        for row in result["lengths"]
    }
    for job, result in separate:
        for check in result["checks"]:
            steps = check["train_steps"]
            row = rows.setdefault((steps, job.seed), {"steps": steps, "seed": job.seed})
            row["fondue"] = check["latent_dim"]
    columns = ["steps", "seed", "by_kl", "by_sensitivity", "in_use", "fondue"]
    return pd.DataFrame([rows[key] for key in sorted(rows)], columns=columns)


def by_noise(done: Done) -> pd.DataFrame:
    keys = ["latent_dim", "informative_dim", "status"]
    rows = [[job.case, job.noise_scale, *map(result.get, keys)] for job, result in done]
    return pd.DataFrame(rows, columns=["dataset", "noise_scale", *keys])


if __name__ == "__main__":
    runner.main(experiment, datasets=CASES)
