import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# The examples of one page run in order, as one program.
EXAMPLES = [
    pytest.param("\n".join(blocks), id=page.name)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
