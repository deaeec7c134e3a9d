"""Takes one fold's model from its full width down to no latent, and records each size."""

import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fondue_tf.datasets.splitting import Fold
from fondue_tf.dimension import latent_statistics
from fondue_tf.dimension.registry import make_estimator
from fondue_tf.errors import DataError
from fondue_tf.evaluation.losses import baseline_loss, baseline_losses
from fondue_tf.models.prior import Prior
from fondue_tf.records import EstimatorConfig
from fondue_tf.records.seeds import generator
from fondue_tf.search.pruning import rules
from fondue_tf.search.pruning.choice import interpolated, tolerance
from fondue_tf.search.pruning.rules import Patience
from fondue_tf.training.measuring import Measured
from fondue_tf.training.trainer import Trainer


class Stage(NamedTuple):
    """The model at one size. The trainer keeps its weights.

    Attributes:
        losses: The loss of each held-out row, with the best prior that was found.
        columns: The held-out reconstruction term of each column.
        bonus: How much lower the mean loss is with that prior than with the standard normal.
        was_cut: Whether the limit on steps ended its training while it was still learning.
    """

    gates: np.ndarray
    losses: np.ndarray
    columns: np.ndarray
    bonus: float
    was_cut: bool

    @property
    def loss(self) -> float:
        return float(self.losses.mean()) if np.isfinite(self.losses).all() else math.inf


class Pruning:
    """The pruning of one fold.

    Args:
        trainer: The trainer of the untrained, full-width model.
        fold: The training and validation rows.
        floor: A size near which to start dropping one latent at a time.
        most: The largest acceptable answer. If more latents are needed, pruning ends early so that
            a wider model can be tried.
        limit: The most steps at one size.
        report: Called with the current size and the steps done at that size.
        strength: The strength of the prior on the weights, if an earlier fold has chosen it.

    Attributes:
        stages: The `Stage` of each size that was trained, from the widest down.
        is_too_narrow: Whether pruning ended early because more than `most` latents are needed.
        sample: The training rows that are used for the baseline, the mixture prior and the latents'
            intrinsic dimension.
        baseline: The held-out loss of always guessing the mean.
    """

    def __init__(
        self,
        trainer: Trainer,
        fold: Fold,
        floor: int,
        most: int,
        limit: int,
        report: Callable[[int, int], None],
        strength: float | None = None,
    ) -> None:
        self.trainer, self.model, self.fold, self.stages = (
            trainer,
            trainer.model,
            fold,
            dict[int, Stage](),
        )
        has_prior = self.model.prior_weight.numpy() > 0
        self._strengths = ((strength,) if strength else rules.STRENGTHS) if has_prior else ()
        self._floor, self._limit, self._report = floor, limit, report
        self._learns_on = self.model.preprocessing.is_image and len(fold.training) > rules.MANY
        self._last: tuple[Any, bytes, Measured] | None = None
        self._most, self._harmed, self.is_too_narrow = most, False, False
        self._period, self._began, self._beta = min(rules.PERIOD, limit), 0, self.model.beta
        self.sample = np.sort(
            generator(0, "sample").permutation(fold.training)[: rules.SAMPLE_ROWS]
        )
        pairs = zip(self.model.trainable_variables, trainer.loop.state.weights, strict=True)
        self._independent = [
            0 * value if each.name == "log_scale" else value for each, value in pairs
        ]
        known, held_out = map(trainer.feed.rows, (self.sample, fold.validation))
        self.baseline = baseline_loss(self.model, known, held_out)

    @property
    def size(self) -> int:
        """The number of latents that are on."""
        return int(self.model.gates.numpy().sum())

    @property
    def has_diverged(self) -> bool:
        return any(stage.loss == math.inf for stage in self.stages.values())

    @property
    def is_done(self) -> bool:
        return 0 in self.stages or self.has_diverged or self.is_too_narrow

    def losses(self) -> np.ndarray:
        """Return the held-out losses as (sizes from 0, rows), interpolating the untrained sizes."""
        sizes = sorted(self.stages)
        return interpolated(sizes, np.array([self.stages[size].losses for size in sizes]))

    def stage(self, size: int) -> Stage:
        """Return the widest stage that has at most this many latents."""
        return self.stages[max(each for each in self.stages if each <= size)]

    def advance(self) -> None:
        """Train the next stage: first the full-width model, and then a smaller one at each call."""
        self._began = self.trainer.step
        if self.stages and self.size > 1:
            self._shrink()
        elif self.stages and self.model.preprocessing.kind == "image":
            # With no latent, the best model is the mean image. Compute its loss directly, since a
            # network would take thousands of steps to learn it.
            rows = self.trainer.feed.rows
            known = rows(self.fold.training).sample(rules.MEAN_ROWS, 0)
            losses = baseline_losses(self.model, known, rows(self.fold.validation))
            self.model.gates.assign(0 * self.model.gates.numpy())
            self._keep(Stage(self.model.gates.numpy(), losses, np.empty(0), 0.0, False))
        elif self.stages:
            # A model is slow to adapt to losing its last latent, so restart from the initial
            # weights, with each column's noise reset.
            self._restart(self._independent, 0 * self.model.gates.numpy())
            self._keep(self._stage(*self._settle(self._train(), -math.inf, rules.LAST)))
        else:
            if self.trainer.warm_up:
                self._train(self.trainer.warm_up)
            found = self._choose_strength() if self._strengths else self._train()
            self._keep(self._stage(*self._settle(found, -math.inf, rules.WIDE)))

    def polish(self, size: int) -> Measured:
        """Restore the model of a size, and finish training it, with some input cells hidden."""
        self.go_to(size)
        return self._settle(
            self._measure(), -math.inf, rules.FINAL, rate=rules.FINAL_RATE, hide=True
        )[0]

    def go_to(self, size: int) -> None:
        """Restore the model of a size.

        If this fold skipped that size, restore the next larger one and drop its extra latents.
        """
        nearest, self._began = min(each for each in self.stages if each >= size), self.trainer.step
        self._restart(self.trainer.kept[str(nearest)], self.stages[nearest].gates)
        if nearest > size:
            self._train(gates=self._without(nearest - size))

    def dimension(self, size: int) -> float:
        """Estimate the intrinsic dimension of the posterior means at a size.

        The estimate is rescaled so that normally distributed means would give exactly `size`.
        """
        weights, gates = self.trainer.kept[str(size)], self.stages[size].gates
        means = self.trainer.measure(self.sample, None, weights, gates).mean
        white = np.linalg.svd(means - means.mean(axis=0), full_matrices=False).U
        k = int(np.clip(len(white) // rules.ROWS_FOR_A_NEIGHBOR, *rules.NEIGHBORS))
        normal = generator(0, "normal").normal(size=white.shape)
        estimate = make_estimator(EstimatorConfig("mle", k=k))
        try:
            return size * estimate(white).result.dimension / estimate(normal).result.dimension
        except DataError:  # There are too few distinct rows to tell.
            return size

    def state(self) -> dict[str, Any]:
        """Return everything that `advance` reads, as named arrays."""
        notes = json.dumps(
            {"sizes": list(self.stages), "plan": [self._floor, self._harmed, self.is_too_narrow]}
        )
        stages = {
            f"stage {n}/{k}": v for n, x in self.stages.items() for k, v in x._asdict().items()
        }
        return self.trainer.state() | stages | {"pruning": notes}

    def restore(self, arrays: dict[str, Any]) -> None:
        """Restore the pruning from the arrays that `state` returned."""
        notes = json.loads(str(arrays["pruning"]))
        stages = {
            n: Stage(*(arrays[f"stage {n}/{k}"][()] for k in Stage._fields)) for n in notes["sizes"]
        }
        self.trainer.restore(arrays)
        self.stages, (self._floor, self._harmed, self.is_too_narrow) = stages, notes["plan"]

    def _measure(self) -> Measured:
        weights, gates = self.trainer.loop.state.average, self.model.gates.numpy().tobytes()
        if not (self._last and self._last[0] is weights and self._last[1] == gates):
            found = self.trainer.measure(self.fold.validation)._replace(beta=self._beta)
            self._last = weights, gates, found
        return self._last[2]

    def _train(self, steps: int | None = None, **options: Any) -> Measured:
        options = {"rate": 1.0, "hide": False} | options
        self.trainer.run(self.trainer.step + (steps or self._period), lambda *_: None, **options)
        self._report(self.size, self.trainer.step - self._began)
        return self._measure()

    def _restart(self, weights: list[Any], gates: np.ndarray) -> None:
        self.trainer.loop.restart(weights)
        self.model.gates.assign(gates)

    def _keep(self, stage: Stage) -> None:
        self.stages[self.size], self.trainer.kept[str(self.size)] = (
            stage,
            self.trainer.loop.state.average,
        )

    def _settle(
        self, best: Measured, target: float, patience: Patience, **options: Any
    ) -> tuple[Measured, bool]:
        """Train until the loss reaches a target or stalls, and go back to where it was least.

        Returns the best measurement, and whether the limit on steps cut the training short.
        """
        loop, window = self.trainer.loop, patience.steps // rules.PERIOD
        state, history, was_cut = loop.state, [best.loss], False
        while target < best.loss < math.inf:
            enough = max(rules.LEAST_FALL, patience.of_gain * (self.baseline - best.loss))
            if target > -math.inf:
                enough = max(enough, patience.of_gap * (best.loss - target))
            if len(history) > window and history[-window - 1] - best.loss < enough:
                break
            if was_cut := self.trainer.step - self._began >= self._limit:
                break
            if (now := self._train(**options)).loss < best.loss:
                best, state = now, loop.state
            history.append(best.loss)
        loop.state = state
        return best, was_cut

    def _choose_strength(self) -> Measured:
        """Choose the strength of the prior on the weights, and return the measurement with it.

        Each strength is tried from the same initial weights, weakest first, until one is no better
        than the one before.
        """
        loop, steps, tried = self.trainer.loop, min(rules.TRIAL_STEPS, self._limit), list[tuple]()
        start = loop.state.weights
        for strength in self._strengths:
            self.model.prior_strength.assign(strength)
            loop.restart(start)
            found = self._train(steps)
            if tried and not found.loss < tried[-1][0].loss - rules.SMALL / 2:
                break
            tried.append((found, loop.state, strength))
        found, loop.state, strength = tried[-1]
        self.model.prior_strength.assign(strength)
        self._began = self.trainer.step - steps
        return found

    def _latent_kl(self) -> np.ndarray:
        found = self._measure()
        return latent_statistics.latent_kl(found.mean, found.variance)

    def _without(self, count: int) -> np.ndarray:
        """Return the gates with the `count` latents of least KL turned off."""
        gates = np.array(self.model.gates.numpy())
        gates[np.flatnonzero(gates)[np.argsort(self._latent_kl())[:count]]] = 0
        return gates

    def _shrink(self) -> None:
        """Drop some latents, retrain, and record the new stage.

        If dropping several raises the loss too much, the drop is undone and the next call drops
        fewer. This bisects down to the single latent whose removal does the harm.
        """
        size, before = self.size, self.trainer.loop.state
        last, best = self.stages[size], min(stage.loss for stage in self.stages.values())
        allowed = tolerance(self.baseline - best)
        target = best + allowed / 2
        recent = [self.stages[each].loss - target for each in sorted(self.stages) if each >= size]
        is_far = recent[0] > (allowed if size > rules.SINGLY else rules.FAR * allowed)
        # Sizes this far above the target can't be the answer. Train them briefly, only to complete
        # the curve of losses.
        if is_far or min(recent[:2]) > rules.LOST * allowed:
            found = self._train(gates=self._without(max(size // 3 * (size > 8), 1)))
            return self._keep(self._stage(found if is_far else self._train()))
        count = max((size - self._floor) // 2, 1)
        if not self._harmed and last.loss <= target:
            idle = int((self._latent_kl() < rules.IDLE_KL).sum())
            # Images keep to small drops, since the training between drops is what flattens the
            # surface on which their latents lie.
            is_gaining = last.loss <= best and not self.model.preprocessing.is_image
            share = rules.DROP_WHILE_GAINING if is_gaining else rules.FIRST_DROP
            count = max(count, idle * (self._floor < size), int(size * share))
        found = self._train(gates=self._without(min(count, size - 1)))
        found, stage = self._recover(found, last.bonus, target, rules.BRIEF)
        # At large sizes the loss rises slowly, and the answer is where it leaves the tolerance. So
        # bisect for the whole tolerance there, and not for the target, which allows half of it.
        bearable = target + allowed / 2 * (size > rules.SINGLY)
        excess = stage.losses - min(self.stages.values(), key=lambda each: each.loss).losses
        doubt = rules.ERRORS * excess.std() / math.sqrt(len(excess))
        self.is_too_narrow = bool(self.size >= self._most and excess.mean() > max(allowed, doubt))
        if stage.loss > bearable and (count := size - self.size) > 1 and not self.is_too_narrow:
            self._floor, self._harmed = self.size if count > 3 else size, True
            self.trainer.loop.state = before
            return self.model.gates.assign(last.gates)
        is_first_harm = stage.loss > target and last.loss <= target + allowed
        if is_first_harm and size <= rules.SINGLY and self._is_folded(size):
            patience = rules.UNFOLDING_IMAGES if self._learns_on else rules.UNFOLDING
            found, stage = self._recover(found, stage.bonus, target, patience)
        if self._learns_on and stage.loss <= target and self.size <= min(self._floor, rules.SINGLY):
            # Train this size to the end. Otherwise a smaller size could match its loss just by
            # having trained for longer.
            stage = self._stage(self._settle(found, -math.inf, rules.FINAL)[0])
        self._harmed &= self.size > self._floor
        self._keep(stage)

    def _is_folded(self, size: int) -> bool:
        return self.dimension(size) < min(size - 0.5, rules.FOLDED * size)

    def _recover(
        self, found: Measured, bonus: float, target: float, patience: Patience
    ) -> tuple[Measured, Stage]:
        """Train until the loss under a fitted prior reaches `target`, or stalls.

        Fitting the prior at every measurement would be too slow. So training follows the loss under
        the standard normal, and assumes that the fitted prior will take `bonus` off it.
        """
        while True:
            found, was_cut = self._settle(found, target + bonus, patience)
            stage = self._stage(found, was_cut)
            if stage.loss <= target + 1e-6:
                return found, stage._replace(was_cut=False)
            if not found.loss <= target + bonus:  # Negated, so that a NaN also ends the loop.
                return found, stage
            bonus = stage.bonus

    def _stage(self, found: Measured, was_cut: bool = False) -> Stage:
        """Return the current size's `Stage`, scored with a fitted mixture prior if that is better.

        A spare latent can lower the loss just by helping the normal prior to imitate clusters or a
        bounded factor. Such a latent is no factor of the data. A fitted prior gives the same
        benefit without it, so it isn't counted.
        """
        losses, size = found.losses, self.size
        best = min((stage.loss + stage.bonus for stage in self.stages.values()), default=math.inf)
        if 0 < size <= rules.FEW_LATENTS and found.loss < best + rules.PRIOR_REACH:
            points = self.trainer.measure(self.sample).sampled.reshape(-1, size)
            prior = Prior.fit(points, len(self.sample), generator(0, "mixture"))
            fitted = found._replace(kl=prior.kl(found.kl, found.sampled))
            losses = min(losses, fitted.losses, key=np.mean)
        bonus = found.loss - float(losses.mean())
        return Stage(self.model.gates.numpy(), losses, found.columns, bonus, was_cut)
