"""The paper's Algorithm 1, with a model for each size that it examines."""

from fondue_tf.records import SearchResult
from fondue_tf.search.fondue import gap, lengthening
from fondue_tf.search.fondue.trials import Trials
from fondue_tf.search.fondue.verdict import Outcome
from fondue_tf.search.problem import Problem


def search(problem: Problem) -> SearchResult:
    """Choose a size at each length of training, until the choice settles."""
    return lengthening.search(problem, _choose, gap.explain)


def _choose(trials: Trials, steps: int) -> Outcome:
    """Return the largest size whose model's mean and sampled representations agree."""
    problem = trials.problem
    found = gap.run_algorithm_1(
        lambda size: trials.trial(size, steps), problem.data_dimension, problem.max_dim
    )
    judged = found.answer or found.trials[-1].latent_dim
    return found._replace(fit=trials.fit(judged, steps))
