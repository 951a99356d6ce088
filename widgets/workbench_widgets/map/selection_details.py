"""What Python adds to a selection on a map: points beyond the sample, a point's neighbours, or what sets a group apart.

A map may show only a sample of the entities, so the browser's own search misses the rest.
A frame is the 2-D coordinates of the points of a map at one moment, and a `Shown` is a frame ready for display.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from workbench.maps import lookups
from workbench.maps.color_menu import UNCOLORED
from workbench.maps.map_source import MapSource
from workbench.maps.named import Named
from workbench.maps.selection import Selection
from workbench.maps.shown import Shown
from workbench.models.frames.folder import Frame
from workbench.store.files import Json
from workbench_widgets.core.names import titles
from workbench_widgets.map.scene import card_values
from workbench_widgets.map.widget import Plot

MOST_SENT = 50  # of the selected points that are beyond the sample


def send_details(
    plot: Plot, source: MapSource, frame: Frame | None, named: Named | None, added_vectors: Mapping[str, np.ndarray]
) -> None:
    """Complete the selection with any points beyond the sample, and send its details to the browser.

    frame: the stored frame in which the selection was made, or None if that has been replaced.
    named: its points, if it was given as names.
    added_vectors: by name, those of the points that were added to the map.
    """
    assert source.selection
    shown, rows, request = source.selection.shown, source.selection.rows, plot.request
    search = request.get("search")
    answer: Json = {"ticket": request["ticket"], "frame": shown.key, "track": plot.choices.get("track", "UMAP")}
    beyond = shown.points.iloc[:0]
    if named and len(entities := named.beyond(shown)):
        beyond = lookups.locate(source, entities, frame)
    elif frame and search and not request.get("filters"):
        beyond = lookups.find_unmapped(source, search, frame)
        if request.get("is_entered"):  # Enter narrows the hits to an exact match, in the sample or beyond it
            exact = _named_exactly(beyond, search)
            if len(exact):
                rows = rows[:0]
                beyond = exact
                answer["is_exact"] = True
            elif len(_named_exactly(shown.points.iloc[rows], search)):
                beyond = beyond.iloc[:0]
    if len(beyond):
        answer |= {"added": records_of(beyond.iloc[:MOST_SENT]), "beyond": len(beyond)}
    source.select(Selection(shown, rows, beyond if len(beyond) else None), is_repeat=bool(request.get("is_repeat")))
    plot.answer = answer  # so that the hits show even if the rest fails
    own_rows = rows[rows < len(shown.own_points)]
    if len(rows) + len(beyond) == 1 and (len(rows) or source.model()):
        points, row = (beyond, 0) if len(beyond) else (shown.points, int(rows[0]))
        vector = added_vectors[points["name"].iloc[row]] if len(rows) > len(own_rows) else None
        neighbors, where = lookups.neighbors_of(source, points, row, shown.step, vector)
        plot.answer = {**answer, "neighbors": _neighbor_records(source, neighbors, shown), "where": where}
    elif len(own_rows) > 1 and not search and not len(beyond):
        plot.answer = {**answer, "phrases": lookups.what_sets_apart(source, shown.own_points, own_rows)}


def _named_exactly(points: pd.DataFrame, text: str) -> pd.DataFrame:
    """Return the points whose name or display name is the text."""
    return points[points.filter(["name", "display_name"]).isin([text]).any(axis=1)]


def records_of(points: pd.DataFrame) -> list[Json]:
    """Describe points that the browser may lack: each one's `title`, `values`, and `x` and `y` if it has a place."""
    values = card_values(points, [name for name in points if name not in (*UNCOLORED, "x", "y")])
    places = [(None, None) if np.isnan(x) else (x, y) for x, y in points[["x", "y"]].to_numpy(float).tolist()]
    fields = zip(titles(points), places, values, strict=True)
    return [{"title": title, "x": x, "y": y, "values": values} for title, (x, y), values in fields]


def _neighbor_records(source: MapSource, neighbors: pd.DataFrame, shown: Shown) -> list[Json]:
    """Give each neighbour its `row` on the map, or else None and its `values`."""
    levels = ["type", "name"] if "type" in neighbors and "type" in shown.points else ["name"]
    keys = list(map(tuple, neighbors[levels].to_numpy(object)))
    same_name = np.flatnonzero(shown.points["name"].isin(neighbors["name"]))
    on_map = map(tuple, shown.points[levels].iloc[same_name].to_numpy(object))
    row_of = dict(zip(on_map, same_name.tolist(), strict=True))
    records: list[Json] = [
        {"title": title, "score": score, "row": row_of.get(key), "keys": [list(key) if len(key) > 1 else key[0]]}
        for title, score, key in zip(titles(neighbors), neighbors["score"].tolist(), keys, strict=True)
    ]
    if lacking := [record for record in records if record["row"] is None]:
        described = records_of(lookups.describe_named(source, [record["keys"][0] for record in lacking]))
        for record, description in zip(lacking, described, strict=True):
            record["values"] = description["values"]
    return records
