"""What Python adds to a selection on a map: hits that a sample lacks, neighbours, and what sets the points apart."""

import numpy as np
import pandas as pd

from workbench.maps.sources import MapSource
from workbench.models.frames.folder import Frame
from workbench.store.files import Json
from workbench_widgets.core.names import titles
from workbench_widgets.map.scene import Shown, card_values
from workbench_widgets.map.widget import Plot


def answer(plot: Plot, source: MapSource, frame: Frame | None) -> None:
    """`frame` is that of the plot's selection, if it is still kept."""
    assert plot.picked
    (shown, rows), request = plot.picked, plot.request
    said: Json = {"ticket": request["ticket"], "frame": shown.key, "track": plot.choices.get("track", "UMAP")}
    added = shown.points.iloc[:0]
    if frame and (text := request.get("search")):
        added = source.find(text, frame)
        if request.get("is_entered") and len(exact := _named(added, text)):
            rows, added, said["is_exact"] = rows[:0], exact, True
        elif request.get("is_entered") and len(_named(shown.points.iloc[rows], text)):
            added = added.iloc[:0]
        said["added"] = _records(added, plot.scene.menu(shown))
    plot.picked, plot.added = (shown, rows), added if len(added) else None
    plot.answer = said  # so that the hits show even if the rest fails
    if len(rows) + len(added) == 1:
        points, row = (added, 0) if len(added) else (shown.points, int(rows[0]))
        near, where = source.neighbors(points, row, shown.step)
        listed = zip(titles(near), near["score"].tolist(), _rows_of(near, points.iloc[row], shown), strict=True)
        neighbors = [{"title": title, "score": score, "row": own} for title, score, own in listed]
        plot.answer = {**said, "neighbors": neighbors, "where": where}
    elif len(rows) > 1 and not request.get("search"):
        plot.answer = {**said, "phrases": source.sets_apart(shown.points, rows)}


def _named(rows: pd.DataFrame, text: str) -> pd.DataFrame:
    return rows[rows.filter(["name", "display_name"]).isin([text]).any(axis=1)]


def _records(added: pd.DataFrame, columns: list[str]) -> list[Json]:
    rows = zip(titles(added), added["x"].tolist(), added["y"].tolist(), card_values(added, columns), strict=True)
    return [{"title": title, "x": x, "y": y, "values": values} for title, x, y, values in rows]


def _rows_of(near: pd.DataFrame, point: pd.Series, shown: Shown) -> list[int | None]:
    """Where a point's neighbours are on the map. Those of a typed entity have its type."""
    fits = shown.points["name"].isin(near["name"]).to_numpy(bool)
    if "type" in point and not shown.points["name"][fits].is_unique:
        fits = fits & shown.points["type"].isin([point["type"]]).to_numpy(bool)
    rows = dict(zip(shown.points["name"][fits], np.flatnonzero(fits).tolist(), strict=True))
    return [rows.get(name) for name in near["name"]]
