"""The paper's Algorithm 1, with a model for each size that it examines."""

from fondue_tf.search.candidates import Candidates
from fondue_tf.search.outcome import Outcome
from fondue_tf.search.probing import run_algorithm_1


def search(candidates: Candidates, steps: int) -> Outcome:
    """The largest size whose model's mean and sampled representations agree."""
    problem = candidates.problem
    found = run_algorithm_1(
        lambda size: candidates.trial(size, steps), problem.data_dimension, problem.max_dim
    )
    judged = found.answer or found.trials[-1].latent_dim
    return found._replace(fit=candidates.fit(judged, steps))
