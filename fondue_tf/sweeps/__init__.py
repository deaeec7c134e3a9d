"""Many runs: in this process, on Dask, or shared among the jobs of an array."""

from fondue_tf.sweeps.pool import Pool, remember
from fondue_tf.sweeps.run import sweep
from fondue_tf.sweeps.spec import settings_of

__all__ = ["Pool", "remember", "settings_of", "sweep"]
