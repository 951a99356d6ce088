"""Build small pieces of HTML. Every function here escapes the text that it is given, unless that is Markup already.

The classes that they use are defined in style.css.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

MAX_UNWRAPPED_LENGTH = 30  # of the text in a table's cell
CSS = Path(__file__).with_name("style.css").read_text(encoding="utf-8")


class Markup(str):
    """HTML that is safe to insert."""


def join(*parts: object) -> Markup:
    """Concatenate the parts, and escape each one that is not Markup."""
    return Markup("".join([part if isinstance(part, Markup) else escape_text(str(part)) for part in parts]))


def escape_text(plain: str) -> str:
    # JupyterLab typesets what lies between dollar signs, unless an element separates them.
    return escape(plain).replace("$", "<span>$</span>")


def tag(name: str, *content: object, **attributes: object) -> Markup:
    """Return an element. Pass its `class` attribute as `cls`."""
    attribute_text = ""
    for key, value in attributes.items():
        attribute = "class" if key == "cls" else key
        attribute_text += f' {attribute}="{escape(str(value))}"'
    return Markup(f"<{name}{attribute_text}>{join(*content)}</{name}>")


def faint(*content: object) -> Markup:
    return tag("span", *content, cls="faint")


def alert(*content: object, is_note: bool = False) -> Markup:
    """Return a red box for an error, or an amber one for a note."""
    return tag("div", *content, cls="alert note" if is_note else "alert", role="alert")


def message(content: str, *, is_note: bool = False) -> Markup:
    """Return an alert whose lines after the first are preformatted, so that quoted rows of a file stay aligned."""
    first_line, _, rest = content.partition("\n")
    aligned = tag("pre", rest, cls="aligned") if rest else ""
    return alert(first_line, aligned, is_note=is_note)


def badge(status: str) -> Markup:
    """Return a run's status as a coloured label."""
    return tag("span", status, cls=f"badge {status}")


def meter(share: float) -> Markup:
    """Return a progress bar that is filled to a fraction from 0 to 1."""
    return tag("div", tag("div", style=f"width:{100 * share:.1f}%"), cls="meter")


def facts(values: Mapping[str, object]) -> Markup:
    """Return a row of values in bold, each under its name in small type."""
    items = [tag("div", tag("small", name), tag("b", value)) for name, value in values.items()]
    return tag("div", *items, cls="facts")


def text(content: object) -> Markup:
    """Return preformatted text whose long lines wrap."""
    return tag("pre", content, style="white-space:pre-wrap")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    """Return a table. With an empty `header`, it has no header row."""
    header_row = tag("tr", *(tag("th", name) for name in header)) if header else ""
    body = [tag("tr", *map(_cell, row)) for row in rows]
    return tag("table", header_row, *body)


def _cell(content: object) -> Markup:
    """Return a table cell. Only long text wraps, so that no number or word is broken to make room for it."""
    is_long = not isinstance(content, Markup) and len(str(content)) > MAX_UNWRAPPED_LENGTH
    if is_long or "<div" in str(content):
        return tag("td", content, cls="long")
    return tag("td", content)


def bars(values: Sequence[tuple[str, float]], maximum: float = 0) -> Markup:
    """Return a horizontal bar for each label and value. A full bar is `maximum`, or by default the largest value."""
    maximum = maximum or max((value for _, value in values), default=0) or 1
    rows = []
    for label, value in values:
        bar = tag("i", style=f"width:{100 * max(0, value) / maximum:.1f}%")
        rows.append(join(tag("span", label, title=label), bar, faint(number(value))))
    return tag("div", *rows, cls="bars")


def swatch(color: str, label: object) -> Markup:
    """Return an entry of a legend: a coloured dot and its label."""
    return tag("span", tag("span", cls="swatch", style=f"background:{color}"), label)


def ramp(colors: Sequence[str], low: object, high: object) -> Markup:
    """Return the legend of a continuous colour scale."""
    gradient = tag("span", cls="ramp", style=f"background:linear-gradient(90deg,{','.join(colors)})")
    return tag("div", low, gradient, high, cls="legend")


def number(value: object) -> str:
    """Format a number with thousands separators or four significant digits, and anything else with `str`."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def short(count: float) -> str:
    """Format a count in at most five characters, such as 12.3k."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.3g}"
