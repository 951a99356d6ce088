"""A network's layers over time, as heat maps, and the user's lines with their shares of the time.

Both are plain HTML, whose values show on hover by a style sheet alone, so they need no free kernel.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import ipywidgets as w

from workbench.jobs.folder import JobFolder
from workbench.jobs.health import layers, profile
from workbench.jobs.job import State
from workbench.jobs.progress import Progress
from workbench.jobs.redaction import redactor_for
from workbench.jobs.run import Run
from workbench.store.files import Json, stamp_of
from workbench_widgets.core import markup
from workbench_widgets.core.colors import RAMP, on_ramp
from workbench_widgets.core.markup import Markup, tag

CSS = Path(__file__).with_name("layers.css").read_text(encoding="utf-8")
MOST_LAYERS, MOST_SAMPLES, MOST_LINES = 40, 32, 12
SMALLEST_SHARE, LARGEST_SHARE = 0.005, 0.9  # of a line that is listed
NO_LAYERS = "Layers appear once a torch optimizer has taken a few steps, unless WORKBENCH_WATCH=0."

T = TypeVar("T")


@dataclass(frozen=True)
class _Measure:
    column: str
    title: str
    hint: str
    powers: tuple[int, int] | None = None  # of ten, at the ends of the colour scale. A share has none

    def place(self, value: float) -> float:
        """Return where on the colour scale a value lies, from 0 to 1."""
        if not self.powers:
            return value
        low, high = self.powers
        return min(1.0, max(0.0, (math.log10(value) - low) / (high - low)))

    def in_words(self, value: float) -> str:
        if not self.powers:
            return f"{value:.0%}"
        return f"{value:.3g}" if not value or 0.01 <= value < 1000 else f"{value:.1e}".replace("e-0", "e-")


class Layers(w.VBox):
    """The heat maps and the profile, for a tab. `has_content` says whether there is either."""

    def __init__(self, run: Run) -> None:
        self._folder = JobFolder(run.path)
        self._maps, self._lines = w.HTML(), w.HTML()
        self._stamps: dict[str, list[list[int]]] = {}
        self.has_content = False
        super().__init__([w.HTML(f"<style>{CSS}</style>").add_class("wb-style"), self._maps, self._lines])

    def show(self, state: State, progress: Progress) -> None:
        attempts = self._folder.attempts()
        if self._has_changed("layers", [attempt.layers for attempt in attempts]):
            self._maps.value = heat_maps(self._folder) or markup.faint(NO_LAYERS)
        if self._has_changed("profile", [attempt.profile for attempt in attempts]):
            self._lines.value = time_by_line(self._folder)
        self.has_content = any(self._stamps.values())

    def _has_changed(self, what: str, files: list[Path]) -> bool:
        before, self._stamps[what] = self._stamps.get(what), []
        for file in files:
            with suppress(OSError):
                self._stamps[what].append(stamp_of(file))
        return self._stamps[what] != before


def heat_maps(folder: JobFolder) -> Markup:
    """Return a heat map for each measure, side by side, with a row for each layer and a column for each sample."""
    samples = _spread(layers.samples(folder), MOST_SAMPLES)
    if not samples:
        return Markup()
    everyone = list(dict.fromkeys(name for sample in samples for name in sample["layer"]))
    names = _chosen_layers(everyone, samples[-1])
    positions = [{name: index for index, name in enumerate(sample["layer"])} for sample in samples]
    measures = _measures(samples)

    rows = [tag("div", tag("span"), *map(_heading, measures))]
    for name in names:
        found = [(sample, places.get(name)) for sample, places in zip(samples, positions, strict=True)]
        label = tag("span", tag("bdi", name), title=name, cls="layer-name")
        rows.append(tag("div", label, *(_strip(measure, found) for measure in measures), cls="layer"))
    axis = tag("span", tag("span", f"step {samples[0]['step']:,}"), f"{samples[-1]['step']:,}", cls="steps")
    rows.append(tag("div", tag("span"), *[axis] * len(measures)))
    note = f"{len(names)} of {len(everyone):,} layers, with the most extreme. run.layers has all."
    return markup.join(
        tag("div", *rows, cls="heat-maps", style=f"--maps:{len(measures)}"),
        tag("p", markup.faint(note)) if len(names) < len(everyone) else "",
    )


def _measures(samples: list[Json]) -> list[_Measure]:
    norms = [norm for sample in samples for norm in sample["gradient_norm"] if norm and math.isfinite(norm)] or [1]
    high = math.ceil(math.log10(max(norms)))
    low = max(high - 12, min(high - 3, math.floor(math.log10(min(norms)))))  # so that small differences look small
    measures = [
        _Measure("gradient_norm", "Gradient norm", "Should be alike from layer to layer", (low, high)),
        _Measure("update_ratio", "Update ÷ weight", "About 0.001 for a step is usual", (-6, 0)),
    ]
    if any(share is not None for sample in samples for share in sample["dead_share"]):
        measures.append(_Measure("dead_share", "Dead units", "ReLU units that give zero for every example"))
    return measures


def _chosen_layers(names: list[str], latest: Json) -> list[str]:
    """Return layers from all depths, and those with the least and the most of each measure."""
    chosen = set(names if len(names) <= MOST_LAYERS else _spread(names, MOST_LAYERS - 2 * len(layers.MEASURES)))
    for column in layers.MEASURES:
        pairs = zip(latest[column], latest["layer"], strict=True)
        known = [(value, name) for value, name in pairs if value is not None and not math.isnan(value)]
        chosen |= {min(known)[1], max(known)[1]} if known else set()
    return [name for name in names if name in chosen]


def _spread(items: list[T], most: int) -> list[T]:
    """Return at most so many of the items, evenly spread from the first to the last."""
    if len(items) <= most:
        return items
    return [items[round(number * (len(items) - 1) / (most - 1))] for number in range(most)]


def _heading(measure: _Measure) -> Markup:
    ends = [tag("span", "10", tag("sup", f"{power}".replace("-", "\N{MINUS SIGN}"))) for power in measure.powers or ()]
    legend = markup.ramp(RAMP, *ends) if ends else markup.ramp(RAMP, "0%", "100%")
    return tag("div", tag("h4", measure.title), markup.faint(measure.hint), legend, cls="measure")


def _strip(measure: _Measure, found: list[tuple[Json, int | None]]) -> Markup:
    """Return one layer's cells, and its latest value."""
    cells, words = [], ""
    for sample, index in found:
        value = None if index is None else sample[measure.column][index]
        words = "" if value is None else measure.in_words(value)
        tip = {"data-tip": f"step {sample['step']:,}: {words or 'none'}"}
        if value is None:
            cells.append(tag("i", **tip))
        elif not math.isfinite(value) or (measure.powers and not value):
            cells.append(tag("i", cls="infinite" if value else "zero", **tip))
        else:
            cells.append(tag("i", style=f"background:{on_ramp(measure.place(value))}", **tip))
    return tag("span", *cells, tag("small", words), cls="strip")


def _is_worth_listing(line: Json) -> bool:
    """A line such as `main()` has all of the time, and tells nothing."""
    return line["own_share"] >= SMALLEST_SHARE or 10 * SMALLEST_SHARE <= line["share"] <= LARGEST_SHARE


def time_by_line(folder: JobFolder) -> Markup:
    """Return the user's costliest lines. The pale part of a bar is in the user's own functions that the line calls."""
    lines = sorted(filter(_is_worth_listing, profile.lines(folder)), key=lambda line: -line["share"])[:MOST_LINES]
    if not lines:
        return Markup()
    redactor = redactor_for(folder)
    rows = []
    for line in lines:
        own, whole = line["own_share"], line["share"]
        bar = tag("span", tag("i", style=f"width:{own:.1%}"), tag("i", style=f"width:{whole - own:.1%}"), cls="share")
        function = "" if line["function"] == "<module>" else f", in {line['function']}"
        place = f"{line['file']}, line {line['line']}{function}"
        code = redactor.source(line["code"])
        parts = (
            tag("b", f"{whole:.0%}"),
            bar,
            tag("code", code, title=code),
            tag("span", place, cls="faint", title=place),
        )
        rows.append(tag("div", *parts, title=f"{own:.1%} here, and {whole:.1%} with your functions that it calls"))
    return markup.join(tag("h4", "Where the time goes"), tag("div", *rows, cls="time-by-line"))
