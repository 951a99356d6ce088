"""What Python adds to a selection on a map: more search hits, a point's neighbours, or what sets a group apart.

A map may show only a sample of the entities, so the browser's own search misses the rest.
A frame is the 2-D coordinates of the points of a map at one moment, and a `Shown` is a frame ready for display.
"""

import numpy as np
import pandas as pd

from workbench.maps import lookups
from workbench.maps.map_source import MapSource
from workbench.maps.selection import Selection
from workbench.maps.shown import Shown
from workbench.models.frames.folder import Frame
from workbench.store.files import Json
from workbench_widgets.core.names import titles
from workbench_widgets.map.scene import card_values
from workbench_widgets.map.widget import Plot


def send_details(plot: Plot, source: MapSource, selection: Selection, frame: Frame | None) -> None:
    """Complete a selection with any hits beyond the sample, and send its details to the browser.

    `frame` is the stored frame in which the selection was made, or None if that has been replaced.
    """
    shown, rows, request = selection.shown, selection.rows, plot.request
    search = request.get("search")
    answer: Json = {"ticket": request["ticket"], "frame": shown.key, "track": plot.choices.get("track", "UMAP")}
    added = shown.points.iloc[:0]
    if frame and search:
        added = lookups.find_unmapped(source, search, frame)
        if request.get("is_entered"):  # Enter narrows the hits to an exact match, in the sample or beyond it
            exact = _named_exactly(added, search)
            if len(exact):
                rows = rows[:0]
                added = exact
                answer["is_exact"] = True
            elif len(_named_exactly(shown.points.iloc[rows], search)):
                added = added.iloc[:0]
        answer["added"] = _hit_records(added, plot.scene.menu(shown))
    source.select(Selection(shown, rows, added if len(added) else None), is_repeat=bool(request.get("is_repeat")))
    plot.answer = answer  # so that the hits show even if the rest fails
    if len(rows) + len(added) == 1:
        points, row = (added, 0) if len(added) else (shown.points, int(rows[0]))
        neighbors, where = lookups.neighbors_of(source, points, row, shown.step)
        plot.answer = {**answer, "neighbors": _neighbor_records(neighbors, points.iloc[row], shown), "where": where}
    elif len(rows) > 1 and not search:
        plot.answer = {**answer, "phrases": lookups.what_sets_apart(source, shown.points, rows)}


def _named_exactly(points: pd.DataFrame, text: str) -> pd.DataFrame:
    """Return the points whose name or display name is the text."""
    return points[points.filter(["name", "display_name"]).isin([text]).any(axis=1)]


def _hit_records(hits: pd.DataFrame, columns: list[str]) -> list[Json]:
    fields = zip(titles(hits), hits["x"].tolist(), hits["y"].tolist(), card_values(hits, columns), strict=True)
    return [{"title": title, "x": x, "y": y, "values": values} for title, x, y, values in fields]


def _neighbor_records(neighbors: pd.DataFrame, point: pd.Series, shown: Shown) -> list[Json]:
    fields = zip(titles(neighbors), neighbors["score"].tolist(), _rows_on_map(neighbors, point, shown), strict=True)
    return [{"title": title, "score": score, "row": row} for title, score, row in fields]


def _rows_on_map(neighbors: pd.DataFrame, point: pd.Series, shown: Shown) -> list[int | None]:
    """Return the row of each of a point's neighbours, or None if it is not on the map. They have the point's type."""
    names = shown.points["name"]
    is_neighbor = names.isin(neighbors["name"]).to_numpy(bool)
    if "type" in point and not names[is_neighbor].is_unique:
        is_neighbor = is_neighbor & shown.points["type"].isin([point["type"]]).to_numpy(bool)
    row_of_name = dict(zip(names[is_neighbor], np.flatnonzero(is_neighbor).tolist(), strict=True))
    return [row_of_name.get(name) for name in neighbors["name"]]
