"""The lists that a user steps through on a map: duplicates, suspect labels, and labels for points that have none.

Each is a query that runs as a task. A thread waits for it, so neither the kernel nor the view does.
review.js describes what the browser is sent.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from workbench.data.calls import PlainName
from workbench.errors import WorkbenchError
from workbench.jobs.bars import in_background
from workbench.maps import lookups
from workbench.maps.added import AddedPoints
from workbench.maps.map_source import MapSource
from workbench.maps.points import metadata_types
from workbench.maps.shown import Shown
from workbench.models.labels import corrected
from workbench.models.model import Model, plain_name
from workbench.store.files import Json
from workbench.units import counted
from workbench_widgets.core.colors import as_text
from workbench_widgets.map.selection_details import records_of
from workbench_widgets.map.widget import Plot

MOST_ITEMS = 1000  # in a list; also the most copies that one step selects
MOST_CLASSIFIED = 20_000  # of the points that have no label
SAMPLED_ROWS = 5000


def offers(source: MapSource, shown: Shown) -> Json:
    """Say what the browser may ask for: labels, queries, and the columns of classes for those."""
    data, points = source.data, shown.own_points
    if data is None:
        return {}
    imported = [name for name in metadata_types(data, points.columns) if name in points]
    classes = [name for name in [*imported, *shown.labeled] if _has_classes(points[name])]
    return {
        "can_label": True,
        "can_query": _has_model(source),
        "classes": classes,
        "incomplete": [name for name in classes if len(_unlabeled(points, name))],
        "corrected": [[name, corrected(_own_name(source, name))] for name in imported],
    }


def _has_model(source: MapSource) -> bool:
    try:
        return source.model() is not None
    except (WorkbenchError, OSError):  # a run keeps its map even if its checkpoint or its family is gone
        return False


def _has_classes(column: pd.Series) -> bool:
    values = column.dropna()
    sample = values.iloc[:: 1 + len(values) // SAMPLED_ROWS]
    if column.dtype.kind in "mM" or (column.dtype.kind == "f" and (sample % 1 != 0).any()):
        return False
    return 2 <= sample.nunique() <= max(2, len(sample) / 3)


def _unlabeled(points: pd.DataFrame, column: str) -> np.ndarray:
    """Return the rows that lack a label, leaving out the entity types that have no labels at all."""
    is_missing = points[column].isna()
    if is_missing.any() and "type" in points:
        is_missing &= points["type"].isin(points["type"][~is_missing].unique())
    return np.flatnonzero(is_missing)


def _own_name(source: MapSource, column: str) -> str:
    """Return a column's name in the metadata. A map renames one that is called like one of its own."""
    assert source.data
    original, imported = column.removesuffix(" (label)"), source.data.manifest["labels"]
    return original if original in imported and column not in imported else column


class Reviews:
    def __init__(self, source: MapSource, plot: Plot, added: AddedPoints) -> None:
        self._source = source
        self._plot = plot
        self._added = added
        self._cancelled = threading.Event()
        self._answering = threading.Lock()

    def cancel(self) -> None:
        """Stop the task of the list that is being made, if there is one."""
        with self._answering:
            self._cancelled.set()

    def receive(self, message: Json, _: object) -> None:
        """Start the list that the browser asks for, in place of any other."""
        self.cancel()
        self._cancelled = threading.Event()
        request, shown = message["review"], self._plot.shown
        if not request or not shown:
            self._plot.review = {"id": message["id"]}
            return
        review = {"id": message["id"], "heading": message["heading"]}
        self._plot.review = {**review, "note": "Looking…"}
        arguments = review, request, shown, self._cancelled
        threading.Thread(target=self._answer, args=arguments, name="workbench-review", daemon=True).start()

    def _answer(self, review: Json, request: Json, shown: Shown, cancelled: threading.Event) -> None:
        lists: dict[str, Callable[[Model, Shown, Any], Json]] = {
            "duplicates": self._duplicates,
            "suspects": self._suspects,
            "added": self._labels_of_added,
            "unlabeled": self._missing_labels,
        }
        try:
            with in_background(cancelled):
                model = self._source.model()
                if model is None:
                    raise WorkbenchError("This needs a saved epoch. Look again once the run has one.")
                found = lists[request["kind"]](model, shown, request.get("column"))
        except Exception as error:  # this thread must never print: its output would land in any cell
            found = {"problem": str(error) if isinstance(error, WorkbenchError) else repr(error)}
        with self._answering:
            if not cancelled.is_set():
                self._plot.review = {**review, **found}

    def _duplicates(self, model: Model, shown: Shown, _: None) -> Json:
        groups = model.duplicates()["group"]
        listed = groups[groups.isin(groups.unique()[:MOST_ITEMS])]
        items = [
            {"keys": _keys(members.index[:MOST_ITEMS]), "count": len(members)}
            for _, members in listed.groupby(listed, sort=False)
        ]
        note = f"{counted(len(groups), 'point')} in {counted(groups.nunique(), 'group')} of near copies."
        return self._list(items, groups.nunique(), note if items else "No point has a near copy.", shown)

    def _suspects(self, model: Model, shown: Shown, column: str) -> Json:
        table = model.suspects(_own_name(self._source, column))
        doubted = table[
            table["suggested"].notna() & as_text(table["suggested"], None).ne(as_text(table["label"], None))
        ]
        items = _items(doubted.index, doubted["score"], label=doubted["label"], suggested=doubted["suggested"])
        note = f"{len(doubted):,} of {len(table):,} labels look wrong, the likeliest first. Enter accepts a suggestion."
        return {**self._list(items, len(doubted), note if items else "No label looks wrong.", shown), "column": column}

    def _labels_of_added(self, model: Model, shown: Shown, column: str) -> Json:
        vectors = dict(self._added.vectors)
        table = model.classify(np.array(list(vectors.values())), _own_name(self._source, column))
        items = _items(pd.Index(vectors), table["confidence"], label=table["label"])
        note = f"Each with its confidence. {table['label'].isna().sum():,} of {len(table):,} like nothing known."
        return self._list(items, len(table), note, None)

    def _missing_labels(self, model: Model, shown: Shown, column: str) -> Json:
        rows = _unlabeled(shown.own_points, column)
        points = shown.points.iloc[rows[:MOST_CLASSIFIED]]
        names = points.set_index(["type", "name"] if model.data._folder.is_typed else "name").index
        table = model.classify(model.vectors(list(names)).to_numpy(), _own_name(self._source, column))
        known = table.set_axis(names).dropna(subset="label").sort_values("confidence", ascending=False, kind="stable")
        note = f"A label for {len(known):,} of the {len(rows):,} points here that have none, the surest first."
        items = _items(known.index, known["confidence"], suggested=known["label"])
        return {**self._list(items, len(known), f"{note} Enter accepts it.", None), "column": column}

    def _list(self, items: list[Json], total: int, note: str, shown: Shown | None) -> Json:
        """Complete a list. If `shown` is a sample, the items get their values, since it may lack their points."""
        if items and shown and shown.is_sample:
            points = lookups.describe_named(self._source, [item["keys"][0] for item in items])
            items = [{**item, **record} for item, record in zip(items, records_of(points), strict=True)]
        return {"items": items, "note": note + (f" The first {len(items):,} are listed." if total > len(items) else "")}


def _keys(index: pd.Index) -> list[PlainName]:
    return [plain_name(name) for name in index]


def _items(names: pd.Index, scores: pd.Series, **labels: pd.Series) -> list[Json]:
    columns = {name: as_text(column.iloc[:MOST_ITEMS], None).array for name, column in labels.items()}
    table = pd.DataFrame({**columns, "score": scores.to_numpy(float)[:MOST_ITEMS]}).astype(object)
    records = table.where(table.notna(), None).to_dict("records")
    return [{"keys": [key], **record} for key, record in zip(_keys(names[:MOST_ITEMS]), records, strict=True)]
