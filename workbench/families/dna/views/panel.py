"""What a run on DNA adds to its dashboard and report, as plain HTML: each target's metric, and filters as logos."""

import math

from workbench.store.files import Json
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag

BASE_COLORS = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d55e00"}
LETTER_WIDTH = 12  # pixels
LOGO_HEIGHT = 44
# SVG paths in a box of 10 by 10, so that a letter fills its place whatever fonts there are.
OUTLINES = {
    "A": "M0 10L4 0H6L10 10H8L7 7.4H3L2 10ZM3.6 5.8H6.4L5 2Z",
    "C": "M9.9 2.6C7.6-1.9 0-.3 0 5S7.6 11.9 9.9 7.4L8.1 6.7C6.6 9.6 2.1 8.6 2.1 5S6.6 .4 8.1 3.3Z",
    "G": "M9.8 2.4C7.4-1.8 0-.3 0 5S7 11.4 10 8.2V4.7H5.2V6.3H8V7.5C5.8 9.3 2.1 8.4 2.1 5S6.5 .5 8 3.1Z",
    "T": "M0 0H10V1.8H6.1V10H3.9V1.8H0Z",
}


def motifs_panel(reported: Json) -> Markup:
    """Return a bar for each target, beside the logos of the filters.

    `reported` is from the worker. Its "measure" is the name of a metric, "targets" maps each target to that metric or
    None, and "filters" maps each title to a [width, 4] position probability matrix.
    """
    if not reported:
        return markup.faint("Targets and filters appear after the first epoch.")
    scored = [(name, value) for name, value in reported["targets"].items() if value is not None]
    unscored = ", ".join(name for name, value in reported["targets"].items() if value is None)
    bars = tag("div", markup.bars(scored, maximum=1), style="max-height:340px;overflow:auto")
    note = markup.faint(f"One class only: {unscored}") if unscored else ""
    targets = tag("div", tag("h4", f"{reported['measure']} by target"), bars, note)
    logos = [
        tag("div", tag("div", markup.faint(title)), svg_logo(matrix)) for title, matrix in reported["filters"].items()
    ]
    filters = tag("div", tag("h4", "The clearest first-layer filters"), tag("div", *logos, cls="legend"), cls="wide")
    return tag("div", targets, filters, cls="side-by-side")


def svg_logo(matrix: list[list[float]]) -> Markup:
    """Return the sequence logo of a position probability matrix, with the most probable base on top."""
    letters = []
    for position, probabilities in enumerate(matrix):
        bits = 2 + sum(p * math.log2(p) for p in probabilities if p)  # information content
        top = float(LOGO_HEIGHT)
        for probability, base in sorted(zip(probabilities, BASE_COLORS, strict=True)):
            height = probability * bits / 2 * LOGO_HEIGHT
            top -= height
            if height > 0.7:  # pixels
                letters.append(_svg_letter(base, position * LETTER_WIDTH, top, height))
    return tag("svg", *letters, width=len(matrix) * LETTER_WIDTH, height=LOGO_HEIGHT, role="img", cls="logo")


def _svg_letter(base: str, left: int, top: float, height: float) -> Markup:
    transform = f"translate({left} {top:.1f}) scale({LETTER_WIDTH / 11:.2f} {height / 10:.2f})"
    return tag("path", d=OUTLINES[base], fill=BASE_COLORS[base], transform=transform, **{"fill-rule": "evenodd"})
