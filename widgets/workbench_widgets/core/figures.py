"""A matplotlib figure that avoids pyplot, so that any thread can draw it."""

import base64
import io
import warnings
from collections.abc import Iterable
from html import escape
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench_widgets.core.markup import Markup


class Picture(Figure):
    """A figure that a notebook can display whether or not pyplot has been imported. Its size is in inches."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def _repr_png_(self) -> bytes:
        with io.BytesIO() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about glyphs that the font lacks
            self.savefig(file, format="png", dpi=100)
            return file.getvalue()

    def as_html(self, description: str) -> Markup:
        """Return an <img> element that embeds the figure as a PNG, with `description` as its alt text."""
        source = f"data:image/png;base64,{base64.b64encode(self._repr_png_()).decode()}"
        return Markup(f'<img src="{source}" alt="{escape(description)}" style="max-width:100%">')


def add_legend(axes: Axes | Figure, marks: Iterable[Artist], labels: list[str], **options: Any) -> None:
    """Add a legend that shows users' labels as they are, without reading dollar signs as mathematics."""
    padded_labels = [" " + label[:40] for label in labels]  # matplotlib leaves out a label that starts with "_"
    legend = axes.legend(marks, padded_labels, frameon=False, fontsize=9, **options)
    for text in (*legend.get_texts(), legend.get_title()):
        text.set_parse_math(False)
