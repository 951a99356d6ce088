"""What a run on DNA adds to its dashboard and report: a figure for each target, and filters as logos. No widgets."""

import math

from workbench.store.files import Json
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag

BASES = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d55e00"}
LETTER_WIDTH, LOGO_HEIGHT = 12, 44
# Outlines in a box of 10 by 10, so that a letter fills its place whatever fonts there are.
OUTLINES = {
    "A": "M0 10L4 0H6L10 10H8L7 7.4H3L2 10ZM3.6 5.8H6.4L5 2Z",
    "C": "M9.9 2.6C7.6-1.9 0-.3 0 5S7.6 11.9 9.9 7.4L8.1 6.7C6.6 9.6 2.1 8.6 2.1 5S6.6 .4 8.1 3.3Z",
    "G": "M9.8 2.4C7.4-1.8 0-.3 0 5S7 11.4 10 8.2V4.7H5.2V6.3H8V7.5C5.8 9.3 2.1 8.4 2.1 5S6.5 .5 8 3.1Z",
    "T": "M0 0H10V1.8H6.1V10H3.9V1.8H0Z",
}


def panel(facts: Json) -> Markup:
    if not facts:
        return markup.faint("Targets and filters appear after the first epoch.")
    known = [(name, value) for name, value in facts["targets"].items() if value is not None]
    undefined = ", ".join(name for name, value in facts["targets"].items() if value is None)
    bars = tag("div", markup.bars(known, most=1), style="max-height:340px;overflow:auto")
    note = undefined and markup.faint(f"One class only: {undefined}")
    targets = tag("div", tag("h4", f"{facts['measure']} by target"), bars, note)
    logos = (tag("div", tag("div", markup.faint(title)), logo(matrix)) for title, matrix in facts["filters"].items())
    filters = tag("div", tag("h4", "The clearest first-layer filters"), tag("div", *logos, cls="legend"), cls="wide")
    return tag("div", targets, filters, cls="side-by-side")


def logo(matrix: list[list[float]]) -> Markup:
    letters = []
    for position, shares in enumerate(matrix):
        bits, top = 2 + sum(share * math.log2(share) for share in shares if share), float(LOGO_HEIGHT)
        for share, base in sorted(zip(shares, BASES, strict=True)):
            top -= (height := share * bits / 2 * LOGO_HEIGHT)
            if height > 0.7:
                scale = f"scale({LETTER_WIDTH / 11:.2f} {height / 10:.2f})"
                look = {"transform": f"translate({position * LETTER_WIDTH} {top:.1f}) {scale}", "fill-rule": "evenodd"}
                letters.append(tag("path", d=OUTLINES[base], fill=BASES[base], **look))
    return tag("svg", *letters, width=len(matrix) * LETTER_WIDTH, height=LOGO_HEIGHT, role="img", cls="logo")
