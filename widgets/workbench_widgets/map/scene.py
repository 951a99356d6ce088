"""What a map shows, packed for the browser. The widget and the exported page both take it from here.

A scene has tracks, such as UMAP and PCA, and each track is a list of frames to replay. A frame has two parts, each of
them gzipped JSON: the table of its points, which frames share, and its own places and the columns that change with it.
"""

import base64
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from workbench.data.layout import ENTITY
from workbench.maps.sources import color_columns
from workbench.store.files import Json
from workbench_widgets.core.colors import LONGEST_TEXT, Coloring, Palette, as_text

NAMES = ("name", "display_name")
CHANGING = ("predicted", "trust", "trust (computed)")
ROWS_AT_ONCE = 5_000
LARGEST_EXACT_INTEGER = 2**53  # in JavaScript


@dataclass(frozen=True, eq=False)
class Shown:
    """One frame: a row of `points` for each row of `places`. Frames with one `table` differ only in `CHANGING`."""

    key: str
    table: str
    points: pd.DataFrame
    places: np.ndarray
    caption: str = ""
    titles: Sequence[Json] = ()
    step: int = 0
    is_sample: bool = False
    trust: str = ""  # in words
    pins: Sequence[Json] = ()  # points that are always marked: a `title`, `x` and `y`

    def rows(self, chosen: np.ndarray) -> pd.DataFrame:
        rows = self.points.iloc[chosen].reset_index(drop=True)
        for title in rows.select_dtypes("string"):  # as pandas holds text by default
            rows[title] = rows[title].to_numpy(object, na_value=None)
        return rows.assign(x=self.places[chosen, 0], y=self.places[chosen, 1])

    def matching(self, other: "Shown", rows: np.ndarray) -> np.ndarray:
        """The rows that stand for the same entities as `rows` of `other`."""
        keys = [key for key in ("type", "name") if key in self.points and key in other.points]
        wanted = other.points[keys].iloc[rows]
        named = np.flatnonzero(self.points["name"].isin(wanted["name"]))
        found = pd.MultiIndex.from_frame(self.points[keys].iloc[named])
        return named[found.isin(pd.MultiIndex.from_frame(wanted))]


class Scene:
    def __init__(self, color: str | None = None, *, rounded: Sequence[str] = ()) -> None:
        """`rounded` names columns of shares that we computed. The user's own values are never rounded."""
        self.color = color  # until the reader chooses another
        self._rounded = rounded
        self.frames: dict[str, Shown] = {}
        self.tracks: dict[str, list[Shown]] = {}
        self.parts: dict[str, bytes] = {}
        self._palette = Palette()
        self._menus: dict[tuple[str, ...], list[str]] = {}

    def add(self, shown: Shown) -> Shown:
        columns = [column for column in shown.points if column != ENTITY]
        if shown.table not in self.parts:
            self.parts[shown.table] = self._pack(shown, [name for name in columns if name not in CHANGING], {})
        own = {"places": _array(shown.places.astype(np.float32)), "titles": list(shown.titles)}
        if (kind := (shown.table, *columns)) not in self._menus:
            self._menus[kind] = color_columns(shown.points)
        own["menu"] = self._menus[kind]
        self.parts[shown.key] = self._pack(shown, [name for name in columns if name in CHANGING], own)
        self.frames[shown.key] = shown
        return shown

    def arrange(self, tracks: dict[str, list[Shown]]) -> None:
        """Set the tracks, and forget the frames that are in none."""
        self.tracks = {name: frames for name, frames in tracks.items() if frames}
        self.frames = {shown.key: shown for frames in tracks.values() for shown in frames}
        self.parts = {key: self.parts[key] for shown in self.frames.values() for key in (shown.table, shown.key)}
        self._menus = {kind: menu for kind, menu in self._menus.items() if kind[0] in self.parts}

    def for_a_page(self, color: str | None, *, has_umap: bool) -> "Scene":
        """A page gets no more frames, so it leaves out a UMAP that lags, or that the PCA still stands in for."""
        page, tracks = copy(self), dict(self.tracks)
        if not has_umap or tracks.get("UMAP") == tracks["PCA"]:
            tracks.pop("UMAP", None)
        page.color = color
        page.arrange(tracks)
        return page

    def outline(self) -> Json:
        fields = ("key", "table", "caption", "trust", "step", "is_sample", "pins")
        tracks = [
            {"name": name, "frames": [{field: getattr(shown, field) for field in fields} for shown in frames]}
            for name, frames in self.tracks.items()
        ]
        return {"tracks": tracks, "color": self.color}

    def menu(self, shown: Shown) -> list[str]:
        """The columns that can colour a frame."""
        return self._menus[(shown.table, *(column for column in shown.points if column != ENTITY))]

    def coloring(self, shown: Shown, column: str) -> Coloring:
        return self._palette.color_by(shown.points[column], shown.points.get("type"))

    def _pack(self, shown: Shown, columns: list[str], more: Json) -> bytes:
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as file:
            listed = _listed(self._column(shown, column) for column in columns)
            for piece in _object(more, "columns", listed):
                file.write(piece.encode())
        return packed.getvalue()

    def _column(self, shown: Shown, name: str) -> Iterator[str]:
        """A column's colours, and its values unless the legend has them all."""
        column = shown.points[name]
        if name in NAMES:
            return _object({"name": name}, "text", _texts(column, None))
        coloring = self.coloring(shown, name)
        facts = {**vars(coloring), "name": name, "codes": _array(coloring.codes)}
        if coloring.is_ramp and (numbers := _exact_numbers(column)) is not None:
            trust = "trust (computed)" if "trust (computed)" in shown.points else "trust"
            if name in self._rounded or (shown.trust and name == trust):
                numbers = numbers.round(3)
            return _object(facts, "numbers", [json.dumps(_array(numbers))])
        is_in_legend = not coloring.is_ramp and np.count_nonzero(coloring.codes < coloring.absent) == column.count()
        return _object(facts, "text", ["null"] if is_in_legend else _texts(column, LONGEST_TEXT))


def card_values(points: pd.DataFrame, columns: Sequence[str]) -> list[Json]:
    """For each of a few points, what its card shows. A column that they lack has no values."""
    texts = {name: as_text(points[name]) for name in columns if name in points}
    table = pd.DataFrame(texts, index=points.index, columns=list(columns), dtype="string")
    return json.loads(table.to_json(orient="records"))


def _exact_numbers(column: pd.Series) -> np.ndarray | None:
    """The column as floats, if it holds numbers and the browser would write each as it is."""
    if column.dtype.kind == "f" and column.dtype.itemsize in (4, 8):
        return column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan)
    if column.dtype.kind in "iu" and max(-int(column.min()), int(column.max())) <= LARGEST_EXACT_INTEGER:
        return column.to_numpy(float, na_value=np.nan)
    return None


# JSON is written piece by piece, since that of a million rows would be several times their size while it is made.
def _object(facts: Json, key: str, value: Iterable[str]) -> Iterator[str]:
    yield json.dumps({**facts, key: None}).removesuffix("null}")
    yield from value
    yield "}"


def _listed(items: Iterable[Iterable[str]]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        yield "," if index else ""
        yield from item
    yield "]"


def _texts(column: pd.Series, longest: int | None) -> Iterator[str]:
    blocks = (column.iloc[start : start + ROWS_AT_ONCE] for start in range(0, len(column), ROWS_AT_ONCE))
    return _listed([as_text(block, longest).to_json(orient="values")[1:-1]] for block in blocks)


def _array(values: np.ndarray) -> Json:
    return {"dtype": values.dtype.name, "base64": base64.b64encode(values.tobytes()).decode()}
