"""The time left that a log reports, on a clock that the test sets."""

import types

from fondue_tf import LogProgress
from fondue_tf.records import progress


def test_each_of_two_tasks_with_one_name_has_its_own_time_left(monkeypatch):
    clock = types.SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(progress, "time", clock)
    lines = []
    log = LogProgress(lines.append, every=0)
    for start, seconds_a_step in [(0, 1), (5_000, 2)]:
        for done in (0, 10, 40, 100):
            now = start + done * seconds_a_step
            log.advance("Size 5", done, 100)
    assert lines == ["Size 5: 40/100, 0:01:00 left", "Size 5: 40/100, 0:02:00 left"]
