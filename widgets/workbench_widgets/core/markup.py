"""Small pieces of HTML. Every function here escapes the text that it is given, unless that is Markup already."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path

LONGEST_UNWRAPPED = 30
CSS = Path(__file__).with_name("style.css").read_text(encoding="utf-8")


class Markup(str):
    """HTML that is safe to insert."""


def join(*parts: object) -> Markup:
    # JupyterLab typesets what lies between dollar signs, unless an element separates them.
    safe = (part if isinstance(part, Markup) else escape(str(part)).replace("$", "<span>$</span>") for part in parts)
    return Markup("".join(safe))


def tag(name: str, *content: object, **attributes: object) -> Markup:
    """`cls` stands for the attribute `class`."""
    listed = "".join(f' {"class" if key == "cls" else key}="{escape(str(value))}"' for key, value in attributes.items())
    return Markup(f"<{name}{listed}>{join(*content)}</{name}>")


def faint(*content: object) -> Markup:
    return tag("span", *content, cls="faint")


def alert(*content: object, is_note: bool = False) -> Markup:
    return tag("div", *content, cls="alert note" if is_note else "alert", role="alert")


def message(content: str, *, is_note: bool = False) -> Markup:
    """An alert whose lines after the first keep their columns, as a reader's question needs."""
    first, _, rest = content.partition("\n")
    return alert(first, tag("pre", rest, cls="aligned") if rest else "", is_note=is_note)


def badge(status: str) -> Markup:
    return tag("span", status, cls=f"badge {status}")


def meter(share: float) -> Markup:
    return tag("div", tag("div", style=f"width:{100 * share:.1f}%"), cls="meter")


def facts(values: Mapping[str, object]) -> Markup:
    return tag("div", *(tag("div", tag("small", name), tag("b", value)) for name, value in values.items()), cls="facts")


def text(content: object) -> Markup:
    return tag("pre", content, style="white-space:pre-wrap")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    head = tag("tr", *(tag("th", title) for title in header)) if header else ""
    return tag("table", head, *(tag("tr", *map(_cell, row)) for row in rows))


def _cell(content: object) -> Markup:
    """Only long text wraps, so that no number or word is broken to make room for it."""
    is_long = not isinstance(content, Markup) and len(str(content)) > LONGEST_UNWRAPPED
    return tag("td", content, cls="long") if is_long or "<div" in str(content) else tag("td", content)


def bars(values: Sequence[tuple[str, float]], most: float = 0) -> Markup:
    most = most or max((value for _, value in values), default=0) or 1
    rows = []
    for label, value in values:
        bar = tag("i", style=f"width:{100 * max(0, value) / most:.1f}%")
        rows.append(join(tag("span", label, title=label), bar, faint(number(value))))
    return tag("div", *rows, cls="bars")


def swatch(color: str, label: object) -> Markup:
    return tag("span", tag("span", cls="swatch", style=f"background:{color}"), label)


def ramp(colors: Sequence[str], low: object, high: object) -> Markup:
    gradient = tag("span", cls="ramp", style=f"background:linear-gradient(90deg,{','.join(colors)})")
    return tag("div", low, gradient, high, cls="legend")


def number(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def short(count: float) -> str:
    """A count in at most five characters."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= 0.9995 * size:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.3g}"
