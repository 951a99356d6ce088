"""The bucket grid and the partitions' statistics, as HTML. No widgets, so the report can use it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench.graphs.layout import GraphFolder
from workbench.models.run import ModelRun
from workbench.store.files import Json
from workbench.units import show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.colors import CATEGORIES, RAMP, on_ramp
from workbench_widgets.core.markup import Markup, tag

MEASURES = {"edges": "edges", "loss": "loss", "time": "seconds", "validation MRR": "valid_mrr"}
SIZE, MARGIN = 320, 40
MOST_CELLS = 32  # along a side; a finer grid is shown in blocks of buckets


@dataclass(frozen=True)
class Grid:
    counts: np.ndarray  # [P, P] training edges
    entities: list[int]
    bytes_per_entity: int = 0
    buckets: dict[str, Json] = field(default_factory=dict)
    active: Json = field(default_factory=dict)
    swap_share: float | None = None
    has_reverses: bool = False  # whether `counts` has undirected edges both ways

    @classmethod
    def of_graph(cls, graph: GraphFolder) -> "Grid":
        return cls(np.array(graph.manifest["splits"]["train"]["buckets"]), graph.partitioning.entities())

    @classmethod
    def of_run(cls, run: ModelRun[Any]) -> "Grid":
        progress, settings = run.progress, run.settings
        if progress.layout:
            counts, entities = np.array(progress.layout["buckets"]), progress.layout["entities"]
        else:
            graph = GraphFolder(run.data.path)
            entities, counts = graph.cut_into(settings["partitions"]).entities(), cls.of_graph(graph).counts
            counts = counts if len(counts) == len(entities) else np.zeros((len(entities),) * 2, int)
        seconds = progress.swap_seconds + progress.train_seconds
        active = progress.active if run.status == "running" else {}
        share = progress.swap_seconds / seconds if seconds else None
        has_reverses = bool(progress.layout) and not run.data.directed
        return cls(counts, entities, 4 * (settings["dim"] + 1), progress.buckets, active, share, has_reverses)

    def values(self, measure: str) -> np.ndarray:
        """[P, P], with NaN where a bucket is empty or has not been measured."""
        if measure == "edges":
            return np.where(self.counts > 0, self.counts, np.nan)
        values = np.full(self.counts.shape, np.nan)
        for key, statistics in self.buckets.items():
            values[tuple(map(int, key.split(",")))] = statistics.get(measure, np.nan)
        return values


def picture(grid: Grid, measure: str) -> Markup:
    block = -(-len(grid.counts) // MOST_CELLS)
    values = _in_blocks(grid.values(measure), block)
    known, step = values[np.isfinite(values)], SIZE / len(values)
    low, high = (known.min(), known.max()) if len(known) else (0, 0)

    def square(i: int, j: int, **attributes: object) -> Markup:
        gap = min(2, step / 12)
        x, y = MARGIN + j * step + gap / 2, MARGIN + i * step + gap / 2
        place = {"x": x, "y": y, "width": step - gap, "height": step - gap}
        return tag("rect", rx=gap, **{name: f"{value:.1f}" for name, value in place.items()}, **attributes)

    shapes = []
    for (i, j), value in np.ndenumerate(values):
        share, is_known = (value - low) / (high - low) if high > low else 0.35, np.isfinite(value)
        cell = square(i, j, fill=on_ramp(share)) if is_known else square(i, j, cls="empty")
        middle = {"x": f"{MARGIN + (j + 0.5) * step:.1f}", "y": f"{MARGIN + (i + 0.5) * step:.1f}"}
        ink = "#000" if share > 0.55 else "#fff"
        label = tag("text", markup.short(value), fill=ink, **middle) if is_known and step >= 39 else ""
        hover = f"bucket ({i * block}, {j * block}): {grid.counts[i * block, j * block]:,} edges"
        hover += f", {measure} {value:.4g}" if is_known and measure != "edges" else ""
        shapes.append(tag("g", tag("title", hover), cell, label))
    resident = {partition // block for partition in grid.active.get("resident", ())}
    for index in range(len(values)):
        along = f"{MARGIN + (index + 0.5) * step:.1f}"
        if index % -(-len(values) // 16) == 0:
            shapes += [tag("text", index * block, x=x, y=y, cls="axis") for x, y in ((along, 23), (23, along))]
        if index in resident:
            shapes += [tag("circle", cx=x, cy=y, r=3.5, cls="resident") for x, y in ((along, 34), (34, along))]
    held: dict[str, str] = grid.active.get("held", {})
    colors = {worker: CATEGORIES[(3 + n) % len(CATEGORIES)] for n, worker in enumerate(sorted(set(held.values())))}
    for bucket, worker in held.items():
        i, j = (int(partition) // block for partition in bucket.split(","))
        shapes.append(square(i, j, cls="active", stroke=colors[worker]))
    centre = MARGIN + SIZE / 2
    shapes.append(tag("text", "tail's partition", x=centre, y=7, cls="axis"))
    shapes.append(tag("text", "head's partition", transform=f"translate(7 {centre}) rotate(-90)", cls="axis"))
    drawing = tag("svg", *shapes, viewBox=f"0 0 {SIZE + MARGIN + 2} {SIZE + MARGIN + 2}", cls="grid", role="img")
    scale = markup.ramp(RAMP, markup.number(float(low)), markup.number(float(high))) if high > low else ""
    holders = (markup.swatch(color, f"on worker {who}" if who else "in training") for who, color in colors.items())
    key = tag("div", *holders, markup.swatch("#e69f00", "in memory"), cls="legend")
    note = markup.faint(f"Each square is the mean of {block} × {block} buckets.") if block > 1 else ""
    return markup.join(drawing, scale, key if grid.active else "", note)


def _in_blocks(values: np.ndarray, block: int) -> np.ndarray:
    padded = np.pad(values, (0, -len(values) % block), constant_values=np.nan)
    blocks = padded.reshape(len(padded) // block, block, -1, block)
    known = np.isfinite(blocks).sum(axis=(1, 3))
    return np.where(known, np.nansum(blocks, axis=(1, 3)) / np.maximum(known, 1), np.nan)


def statistics(grid: Grid) -> Markup:
    edges = "training edges" + ", with any reverses" * grid.has_reverses
    facts = {"partitions": str(len(grid.entities)), edges: f"{grid.counts.sum():,}"}
    if grid.counts.any():
        facts["skew (largest bucket ÷ mean)"] = f"{grid.counts.max() / grid.counts.mean():.2f}"
    if grid.swap_share is not None:
        facts["time spent swapping"] = f"{grid.swap_share:.1%}"
    header = ["partition", "entities", "edges as head", "edges as tail", *["vectors"] * bool(grid.bytes_per_entity)]
    sizes = enumerate(zip(grid.entities, grid.counts.sum(axis=1), grid.counts.sum(axis=0), strict=True))
    rows = ([part, *(f"{n:,}" for n in own), show_bytes(own[0] * grid.bytes_per_entity)] for part, own in sizes)
    listing = markup.table(header, (row[: len(header)] for row in rows))
    return markup.join(markup.facts(facts), tag("div", listing, style="max-height:300px;overflow:auto"))
