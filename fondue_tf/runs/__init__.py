"""The run folder: its format, its atomic writes and its lock."""

from fondue_tf.runs.folder import AutoFolder, RunDir, RunFolder, set_up
from fondue_tf.runs.reading import Run, load_run

__all__ = ["AutoFolder", "Run", "RunDir", "RunFolder", "load_run", "set_up"]
