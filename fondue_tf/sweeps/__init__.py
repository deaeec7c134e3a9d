"""Many runs: in this process, on Dask, or shared among the jobs of an array."""

from fondue_tf.sweeps.pool import Pool, remember
from fondue_tf.sweeps.run import sweep

__all__ = ["Pool", "remember", "sweep"]
