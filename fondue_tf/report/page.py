"""The parts of a page, and their HTML: one file that asks the network for nothing."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jinja2
import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fondue_tf.prose.sentences import Table, plain
from fondue_tf.report.charts import STYLE

SIZE = (4.8, 3.3)  # inches: narrow enough to read on a phone
WIDE = 2 * SIZE[0]


@dataclass(frozen=True)
class Section:
    """A heading over sentences and any of a chart, a table and bars. A chart's first sentence
    says how to read it.

    Attributes:
        bars: A label, a number, and the part of the width to fill, for each bar.
        measure: What those numbers are.
        height: That of the chart, in inches.
        is_wide: Whether the chart takes the whole width of the page.
    """

    title: str
    text: Sequence[str] = ()
    draw: Callable[[Axes], None] | None = None
    table: Table | None = None
    bars: Sequence[tuple[str, str, float]] = ()
    measure: str = "error"
    height: float = SIZE[1]
    is_wide: bool = False


@dataclass(frozen=True)
class Page:
    """It opens with the answer, the verdict and the next command."""

    title: str
    headline: str
    status: str
    text: Sequence[str]
    next_step: tuple[str, str] | None
    evidence: Sequence[Section]
    details: Sequence[Section]


def render(page: Page) -> str:
    """A whole document."""
    return template("report.html").render(page=page, image=_image)


def template(name: str) -> jinja2.Template:
    """One of `templates/`, in which every value is escaped."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else plain(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(name)


def _image(draw: Callable[[Axes], None], height: float, is_wide: bool) -> str:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # The browser draws text.
        figure, svg = (
            Figure((WIDE if is_wide else SIZE[0], height), layout="constrained"),
            io.BytesIO(),
        )
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
