"""Takes one fold's model from its full width down to no latent, and records each size."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from fondue_tf.dimension import latent_statistics
from fondue_tf.dimension.registry import make_estimator
from fondue_tf.errors import DataError
from fondue_tf.evaluation.latent_density import fit_mixture
from fondue_tf.evaluation.losses import baseline_loss
from fondue_tf.models.table_vae import TableVAE
from fondue_tf.records.seeds import generator
from fondue_tf.search.pruning.choice import tolerance
from fondue_tf.search.pruning.folds import Fold
from fondue_tf.search.pruning.gated import GatedModel, Measured

PERIOD = 100  # steps between measurements

_STRENGTHS = (1.0, 8.0, 64.0, 512.0)
_TRIAL_STEPS = 300
_IDLE = 0.02  # nats of KL
_SAMPLE_ROWS = 1_500
_FEW_LATENTS = 12
_MIXTURE_REACH = 3.0  # nats above the best. A better prior gains no more.


class Patience(NamedTuple):
    """Training ends when the loss fell too little over the last `steps`.

    That is less than `of_gap` of what it has still to fall, or `of_gain` of all that it has fallen.
    """

    steps: int
    of_gap: float
    of_gain: float


_LEAST_FALL = 0.02  # nats
_WIDE = Patience(200, 0, 0.015)  # A narrower model learns faster, so the wide one needn't finish.
_BRIEF = Patience(200, 0.3, 0.001)
_UNFOLDING = Patience(500, 0.08, 0.001)
_LAST = Patience(100, 0, 0.002)
_FINAL = Patience(200, 0, 0.002)


class Stage(NamedTuple):
    """The model at one size.

    Attributes:
        losses: The loss of each held-out row, with the best prior that was found.
        columns: The held-out reconstruction term of each column.
        bonus: How much that prior took off the mean loss.
        was_cut: Whether the limit on steps ended its training while it was still learning.
    """

    gates: np.ndarray
    weights: list[Any]
    losses: np.ndarray
    columns: np.ndarray
    bonus: float
    steps: int
    was_cut: bool

    @property
    def loss(self) -> float:
        return float(self.losses.mean()) if np.isfinite(self.losses).all() else math.inf


class Path:
    """The pruning of one fold.

    Args:
        gated: The untrained model.
        fold: Its rows.
        floor: A size near which to start dropping one latent at a time.
        limit: The most steps at one size.
        report: Told the size, and the steps done at it.
        strength: That of the prior on the weights, if an earlier fold has chosen it.

    Attributes:
        stages: Each size that was trained, from the widest.
    """

    def __init__(
        self,
        gated: GatedModel,
        fold: Fold,
        floor: int,
        limit: int,
        report: Callable[[int, int], None],
        strength: float | None = None,
    ) -> None:
        has_prior = isinstance(gated.model, TableVAE)
        self._strengths = ((strength,) if strength else _STRENGTHS) if has_prior else ()
        self.gated, self.fold, self.stages = gated, fold, dict[int, Stage]()
        self._floor, self._limit, self._report = floor, limit, report
        self._period, self._began = min(PERIOD, limit), 0
        rows = generator(0, "sample").permutation(fold.training)[:_SAMPLE_ROWS]
        self.sample = np.sort(rows)
        self._independent = [
            0 * weight if variable.name == "log_scale" else weight
            for variable, weight in zip(
                gated.model.trainable_variables, gated.loop.state.weights, strict=True
            )
        ]
        self._baseline = baseline_loss(
            gated.model, *map(gated.part, (self.sample, fold.validation))
        )

    @property
    def has_diverged(self) -> bool:
        return any(stage.loss == math.inf for stage in self.stages.values())

    @property
    def is_done(self) -> bool:
        return 0 in self.stages or self.has_diverged

    def losses(self) -> np.ndarray:
        """Return (sizes from 0, rows). A size that was skipped is the next with a latent idle."""
        return np.array([self.stage(size).losses for size in range(max(self.stages) + 1)])

    def stage(self, size: int) -> Stage:
        """Return the widest stage that has at most this many latents."""
        return self.stages[max(each for each in self.stages if each <= size)]

    def advance(self) -> None:
        """Train the wide model, or else the next smaller one."""
        self._began = self.gated.steps
        if self.stages and self.gated.size > 1:
            self._shrink()
        elif self.stages:
            # A model that has just lost its last latent is slow to forget it, so this starts anew.
            self.gated.restart(self._independent, 0 * self.gated.gates)
            self.stages[0] = self._stage(*self.settle(self._train(), -math.inf, _LAST))
        else:
            found = self._choose_strength() if self._strengths else self._train()
            wide = self._stage(*self.settle(found, -math.inf, _WIDE))
            self.stages[self.gated.size] = wide

    def settle(
        self, best: Measured, target: float, patience: Patience, **options: Any
    ) -> tuple[Measured, bool]:
        """Train until the loss reaches a target or stalls, and go back to where it was least.

        Returns that measurement, and whether the limit on steps came first.
        """
        gated, window = self.gated, patience.steps // PERIOD
        state, history, was_cut = gated.loop.state, [best.loss], False
        while target < best.loss < math.inf:
            enough = max(_LEAST_FALL, patience.of_gain * (self._baseline - best.loss))
            if target > -math.inf:
                enough = max(enough, patience.of_gap * (best.loss - target))
            if len(history) > window and history[-window - 1] - best.loss < enough:
                break
            if was_cut := gated.steps - self._began >= self._limit:
                break
            if (now := self._train(**options)).loss < best.loss:
                best, state = now, gated.loop.state
            history.append(best.loss)
        gated.loop.state = state
        return best, was_cut

    def polish(self, size: int) -> Measured:
        """Go back to a size, and train it to the end with some cells hidden."""
        stage = self.stages[min(each for each in self.stages if each >= size)]
        self._began = self.gated.steps
        self.gated.restart(stage.weights, stage.gates)
        if self.gated.size > size:  # This fold skipped the size that the others chose.
            self._train(gates=self._without(self.gated.size - size))
        start = self.gated.measure(self.fold.validation)
        return self.settle(start, -math.inf, _FINAL, rate=0.5, hide=True)[0]

    def measure_sample(self, size: int) -> Measured:
        """Measure an earlier stage on some training rows."""
        gated, stage = self.gated, self.stages[size]
        kept = gated.loop.state, gated.gates
        gated.loop.state, gated.gates = kept[0]._replace(average=stage.weights), stage.gates
        found = gated.measure(self.sample)
        gated.loop.state, gated.gates = kept
        return found

    def dimension(self, size: int) -> float:
        """Estimate how many dimensions the means of a stage fill, as a normal would fill all."""
        means = self.measure_sample(size).mean
        white = np.linalg.svd(means - means.mean(axis=0), full_matrices=False).U
        normal, estimate = generator(0, "normal").normal(size=white.shape), make_estimator("mle")
        try:
            return size * estimate(white).result.dimension / estimate(normal).result.dimension
        except DataError:  # There are too few distinct rows to tell.
            return size

    def _train(self, steps: int | None = None, **options: Any) -> Measured:
        self.gated.train(steps or self._period, **options)
        self._report(self.gated.size, self.gated.steps - self._began)
        return self.gated.measure(self.fold.validation)

    def _choose_strength(self) -> Measured:
        """Train under ever stronger priors from one start, for as long as that is better."""
        gated, start, kept = self.gated, self.gated.loop.state, None
        for gated.strength in self._strengths:
            gated.restart(start.weights, gated.gates)
            found = self._train(min(_TRIAL_STEPS, self._limit))
            if kept and not found.loss < kept[0].loss - tolerance(0) / 2:
                break
            kept = found, gated.loop.state, gated.strength
        assert kept is not None
        found, gated.loop.state, gated.strength = kept
        self._began = gated.steps - min(_TRIAL_STEPS, self._limit)
        return found

    def _latent_kl(self) -> np.ndarray:
        found = self.gated.measure(self.fold.validation)
        return latent_statistics.latent_kl(found.mean, found.variance)

    def _without(self, count: int) -> np.ndarray:
        """Return the gates with the latents of least KL turned off."""
        gates = self.gated.gates.copy()
        gates[np.flatnonzero(gates)[np.argsort(self._latent_kl())[:count]]] = 0
        return gates

    def _shrink(self) -> None:
        gated, size = self.gated, self.gated.size
        before, last = gated.loop.state, self.stages[size]
        best = min(stage.loss for stage in self.stages.values())
        allowed = tolerance(self._baseline - best)
        target = best + allowed / 2
        recent = list(self.stages.values())[-2:]
        is_lost = all(stage.loss > target + 5 * allowed for stage in recent)
        count = max((size - self._floor) // 2, 1)
        if self._floor < size:
            count = max(count, int((self._latent_kl() < _IDLE).sum()))
        found = self._train(gates=self._without(min(count, size - 1)))
        if is_lost:  # These sizes only draw the curve.
            self.stages[gated.size] = self._stage(self._train() if size <= _FEW_LATENTS else found)
            return
        found, stage = self._recover(found, last.bonus, target, _BRIEF)
        if stage.loss > target and (count := size - gated.size) > 1:
            gated.loop.state, gated.gates = before, last.gates
            self._floor = size - count if count > 3 else size
            return
        is_first_harm = stage.loss > target and last.loss <= target + allowed
        if is_first_harm and self.dimension(size) < min(size - 0.5, 0.88 * size):
            found, stage = self._recover(found, stage.bonus, target, _UNFOLDING)
        self.stages[gated.size] = stage

    def _recover(
        self, found: Measured, bonus: float, target: float, patience: Patience
    ) -> tuple[Measured, Stage]:
        """Train towards a target for the loss under a fitted prior, which is too slow to follow."""
        while True:
            found, was_cut = self.settle(found, target + bonus, patience)
            stage = self._stage(found, was_cut)
            if stage.loss <= target + 1e-6 or found.loss > target + bonus:
                return found, stage
            bonus = stage.bonus

    def _stage(self, found: Measured, was_cut: bool = False) -> Stage:
        gated, losses = self.gated, found.losses
        best = min((stage.loss + stage.bonus for stage in self.stages.values()), default=math.inf)
        if 0 < gated.size <= _FEW_LATENTS and found.loss < best + _MIXTURE_REACH:
            losses = min(losses, self._with_fitted_prior(found), key=np.mean)
        weights, bonus = gated.loop.state.average, found.loss - float(losses.mean())
        return Stage(gated.gates, weights, losses, found.columns, bonus, gated.steps, was_cut)

    def _with_fitted_prior(self, found: Measured) -> np.ndarray:
        """Return the losses under a prior that is fitted to the latents of the training rows.

        A spare latent can lower the loss just by helping a normal prior to look like clusters, or
        like a bounded factor. That is no factor of the data, and a fitted prior does it as well.
        """
        seen, size = self.gated.measure(self.sample).sampled, self.gated.size
        mixture = fit_mixture(seen.reshape(-1, size), len(self.sample), generator(0, "mixture"))
        points = found.sampled.reshape(-1, size)
        normal = -0.5 * (np.square(points).sum(axis=1) + size * math.log(2 * math.pi))
        change = (normal - mixture.log_density(points)).reshape(len(found.sampled), -1)
        return found.losses + self.gated.model.beta * change.mean(axis=0)

    def state(self) -> dict[str, Any]:
        """Return everything that `advance` reads, as arrays for a checkpoint."""
        gated = self.gated
        notes = {
            "sizes": list(self.stages),
            "numbers": [self._floor, gated.strength, gated.steps, gated.loop.step],
            "curve": gated.curve,
        }
        leaves = keras.tree.flatten((gated.loop.state, list(self.stages.values())))
        arrays = {f"v{n}": ops.convert_to_numpy(leaf) for n, leaf in enumerate(leaves)}
        return {"notes": json.dumps(notes), **arrays}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        """Go on from what `state` returned."""
        gated, notes = self.gated, json.loads(str(arrays["notes"]))
        like = Stage(*(gated.loop.state.average if n == "weights" else 0 for n in Stage._fields))  # type: ignore[arg-type]
        leaves = [arrays[f"v{n}"][()] for n in range(len(arrays) - 1)]
        layout = (gated.loop.state, [like] * len(notes["sizes"]))
        state, stages = keras.tree.pack_sequence_as(layout, leaves)
        gated.loop.state = keras.tree.map_structure(ops.convert_to_tensor, state)
        self.stages, gated.gates = dict(zip(notes["sizes"], stages, strict=True)), stages[-1].gates
        self._floor, gated.strength, gated.steps, gated.loop.step = notes["numbers"]
        gated.curve = notes["curve"]
