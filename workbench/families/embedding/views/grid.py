"""The bucket grid and the partitions' statistics, as HTML. No widgets, so the report can use it.

A bucket is the edges from one partition of the entities to another.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.families.embedding.panel import BucketPanel, bucket_of
from workbench.graphs.layout import GraphFolder
from workbench.models.run import ModelRun
from workbench.store.files import Json
from workbench.units import show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES, RAMP, on_ramp
from workbench_widgets.core.markup import Markup, tag

# What a bucket can be coloured by: the label in the dropdown, and the key in the bucket's statistics.
MEASURES = {"edges": "edges", "loss": "loss", "time": "seconds", "validation MRR": "valid_mrr"}
SIZE = 320  # of the grid, in the picture's units
MARGIN = 40  # above it and to its left, for the axes
MOST_CELLS = 32  # along a side; a finer grid is shown in blocks of buckets
MOST_TICKS = 16
SMALLEST_LABELLED_CELL = 39  # its side, in the picture's units
RESIDENT_COLOR = "#e69f00"


@dataclass(frozen=True)
class Grid:
    """All that is shown of the buckets of a graph, or of a run on one. P is the number of partitions."""

    counts: np.ndarray  # [P, P] training edges
    entities: list[int]  # in each partition
    bytes_per_entity: int = 0
    buckets: dict[str, Json] = field(default_factory=dict)  # the latest statistics, by "head,tail" partition
    # "held" maps each bucket in training to its worker, and "resident" lists the partitions that are in memory.
    active: Json = field(default_factory=dict)
    swap_share: float | None = None  # the share of the time spent swapping partitions
    has_reverses: bool = False  # whether `counts` has undirected edges both ways

    @classmethod
    def of_graph(cls, graph: GraphFolder) -> "Grid":
        return cls(np.array(graph.manifest["splits"]["train"]["buckets"]), graph.partitioning.entities())

    @classmethod
    def of_run(cls, run: ModelRun[Any]) -> "Grid":
        progress, settings = run.progress, run.settings
        panel = BucketPanel.of(progress)
        if panel.layout:
            counts, entities = np.array(panel.layout["buckets"]), panel.layout["entities"]
        else:  # the worker has not arranged its edges yet
            graph = GraphFolder(run.data.path)
            entities = graph.cut_into(settings["partitions"]).entities()
            counts = cls.of_graph(graph).counts
            if len(counts) != len(entities):  # the run partitions the graph anew
                counts = np.zeros((len(entities), len(entities)), int)
        return cls(
            counts=counts,
            entities=entities,
            bytes_per_entity=4 * (settings["dim"] + 1),  # float32: a vector and its Adagrad sum
            buckets=panel.buckets,
            active=progress.active if run.status == "running" else {},
            swap_share=panel.swap_share,
            has_reverses=bool(panel.layout) and not run.data.directed,
        )

    def values(self, measure: str) -> np.ndarray:
        """Return a measure of each bucket as [P, P], with NaN where a bucket is empty or has not been measured."""
        if measure == "edges":
            return np.where(self.counts > 0, self.counts, np.nan)
        values = np.full(self.counts.shape, np.nan)
        for key, statistics in self.buckets.items():
            values[bucket_of(key)] = statistics.get(measure, np.nan)
        return values


def picture(grid: Grid, measure: str) -> Markup:
    """Draw the grid as SVG, coloured by a measure, with its colour scale and legend."""
    return _Picture(grid, measure).markup()


class _Picture:
    """A cell of the picture is one bucket or, in a fine grid, the mean of a square block of buckets."""

    def __init__(self, grid: Grid, measure: str) -> None:
        self._grid = grid
        self._measure = measure
        self._block = math.ceil(len(grid.counts) / MOST_CELLS)  # buckets along a side of a cell
        self._values = _block_means(grid.values(measure), self._block)
        self._cell_size = SIZE / len(self._values)
        known = self._values[np.isfinite(self._values)]
        self._low = float(known.min()) if len(known) else 0.0
        self._high = float(known.max()) if len(known) else 0.0
        self._held: dict[str, str] = grid.active.get("held", {})
        workers = sorted(set(self._held.values()))
        self._colors = {worker: CATEGORIES[(3 + n) % len(CATEGORIES)] for n, worker in enumerate(workers)}

    def markup(self) -> Markup:
        cells = [self._cell(i, j, value) for (i, j), value in np.ndenumerate(self._values)]
        shapes = [*cells, *self._ticks(), *self._outlines(), *_axis_titles()]
        side = SIZE + MARGIN + 2
        drawing = tag("svg", *shapes, viewBox=f"0 0 {side} {side}", cls="grid", role="img")
        parts = [drawing]
        if self._high > self._low:
            parts.append(markup.ramp(RAMP, markup.number(self._low), markup.number(self._high)))
        if self._grid.active:
            parts.append(self._legend())
        if self._block > 1:
            parts.append(markup.faint(f"Each square is the mean of {self._block} × {self._block} buckets."))
        return markup.join(*parts)

    def _middle(self, index: int) -> str:
        """Return the coordinate of the middle of a row or column."""
        return f"{MARGIN + (index + 0.5) * self._cell_size:.1f}"

    def _square(self, i: int, j: int, **attributes: object) -> Markup:
        size = self._cell_size
        gap = min(2, size / 12)
        x, y = MARGIN + j * size + gap / 2, MARGIN + i * size + gap / 2
        side = f"{size - gap:.1f}"
        return tag("rect", rx=gap, x=f"{x:.1f}", y=f"{y:.1f}", width=side, height=side, **attributes)

    def _cell(self, i: int, j: int, value: float) -> Markup:
        head, tail = i * self._block, j * self._block
        tooltip = f"bucket ({head}, {tail}): {self._grid.counts[head, tail]:,} edges"
        if not np.isfinite(value):
            return tag("g", tag("title", tooltip), self._square(i, j, cls="empty"))
        if self._measure != "edges":
            tooltip += f", {self._measure} {value:.4g}"
        share = (value - self._low) / (self._high - self._low) if self._high > self._low else 0.35
        parts = [tag("title", tooltip), self._square(i, j, fill=on_ramp(share))]
        if self._cell_size >= SMALLEST_LABELLED_CELL:
            ink = "#000" if share > 0.55 else "#fff"
            parts.append(tag("text", markup.short(value), fill=ink, x=self._middle(j), y=self._middle(i)))
        return tag("g", *parts)

    def _ticks(self) -> list[Markup]:
        """Number the partitions along both axes, and put a dot at those that are in memory."""
        resident = {partition // self._block for partition in self._grid.active.get("resident", ())}
        every = math.ceil(len(self._values) / MOST_TICKS)
        shapes = []
        for index in range(len(self._values)):
            middle = self._middle(index)
            if index % every == 0:
                shapes.append(tag("text", index * self._block, x=middle, y=23, cls="axis"))
                shapes.append(tag("text", index * self._block, x=23, y=middle, cls="axis"))
            if index in resident:
                shapes.append(tag("circle", cx=middle, cy=34, r=3.5, cls="resident"))
                shapes.append(tag("circle", cx=34, cy=middle, r=3.5, cls="resident"))
        return shapes

    def _outlines(self) -> list[Markup]:
        """Outline each bucket that is in training, in its worker's colour."""
        shapes = []
        for key, worker in self._held.items():
            head, tail = bucket_of(key)
            i, j = head // self._block, tail // self._block
            shapes.append(self._square(i, j, cls="active", stroke=self._colors[worker]))
        return shapes

    def _legend(self) -> Markup:
        swatches = [
            markup.swatch(color, f"on worker {worker}" if worker else "in training")
            for worker, color in self._colors.items()
        ]
        return tag("div", *swatches, markup.swatch(RESIDENT_COLOR, "in memory"), cls="legend")


def _axis_titles() -> list[Markup]:
    centre = MARGIN + SIZE / 2
    return [
        tag("text", "tail's partition", x=centre, y=7, cls="axis"),
        tag("text", "head's partition", transform=f"translate(7 {centre}) rotate(-90)", cls="axis"),
    ]


def _block_means(values: np.ndarray, block: int) -> np.ndarray:
    """Average a square array in blocks of `block` × `block`, leaving out NaN."""
    padded = np.pad(values, (0, -len(values) % block), constant_values=np.nan)
    blocks = padded.reshape(len(padded) // block, block, -1, block)
    known = np.isfinite(blocks).sum(axis=(1, 3))
    return np.where(known, np.nansum(blocks, axis=(1, 3)) / np.maximum(known, 1), np.nan)


def statistics(grid: Grid) -> Markup:
    """Summarise the partitioning, and list the partitions."""
    edges_label = "training edges, with any reverses" if grid.has_reverses else "training edges"
    summary = {"partitions": str(len(grid.entities)), edges_label: f"{grid.counts.sum():,}"}
    if grid.counts.any():
        summary["skew (largest bucket ÷ mean)"] = f"{grid.counts.max() / grid.counts.mean():.2f}"
    if grid.swap_share is not None:
        summary["time spent swapping"] = f"{grid.swap_share:.1%}"
    return markup.join(
        markup.facts(summary), tag("div", _partition_table(grid), style="max-height:300px;overflow:auto")
    )


def _partition_table(grid: Grid) -> Markup:
    header = ["partition", "entities", "edges as head", "edges as tail"]
    if grid.bytes_per_entity:
        header.append("vectors")
    rows = []
    sizes = zip(grid.entities, grid.counts.sum(axis=1), grid.counts.sum(axis=0), strict=True)
    for partition, (entities, as_head, as_tail) in enumerate(sizes):
        row = [partition, f"{entities:,}", f"{as_head:,}", f"{as_tail:,}"]
        if grid.bytes_per_entity:
            row.append(show_bytes(entities * grid.bytes_per_entity))
        rows.append(row)
    return markup.table(header, rows)
