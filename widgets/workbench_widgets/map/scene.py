"""What a map shows, packed for the browser. The widget and the exported page both take it from here.

A scene has tracks, such as UMAP and PCA, and each track is a list of frames to replay. A frame has two parts, each of
them gzipped JSON: the table of its points, which frames share; and its coordinates, with the columns that change.

A `Shown` is one frame before it is packed. A menu is the list of columns by which a frame can be coloured.
A point's trust is the share of its true nearest neighbours that are also its neighbours on the map.
"""

import base64
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from copy import copy

import numpy as np
import pandas as pd

from workbench.data.layout import ENTITY
from workbench.maps.color_menu import color_columns
from workbench.maps.shown import Shown
from workbench.store.files import Json
from workbench_widgets.core.colors import LONGEST_TEXT, Coloring, Palette, as_text

NAMES = ("name", "display_name")
CHANGING = ("predicted", "trust", "trust (computed)")  # the only columns in which frames of one table differ
ROWS_AT_ONCE = 5_000
LARGEST_EXACT_INTEGER = 2**53  # in JavaScript


class Scene:
    def __init__(self, color: str | None = None, *, rounded: Sequence[str] = ()) -> None:
        """`rounded` names columns that we computed, to be sent with three decimals. The user's are never rounded."""
        self.color = color  # the column to colour by, until the user chooses another
        self._rounded = rounded
        self.frames: dict[str, Shown] = {}
        self.tracks: dict[str, list[Shown]] = {}
        self.parts: dict[str, bytes] = {}  # by the key of a frame or of a table
        self._palette = Palette()
        self._menus: dict[tuple[str, ...], list[str]] = {}  # by the key of a table, and a frame's column names

    def add(self, shown: Shown) -> Shown:
        """Pack a frame, and its table if that is new. It is shown once `arrange` has put it in a track."""
        columns = _column_names(shown)
        if shown.table not in self.parts:
            self.parts[shown.table] = self._pack(shown, [name for name in columns if name not in CHANGING], {})
        menu_key = (shown.table, *columns)
        if menu_key not in self._menus:
            self._menus[menu_key] = color_columns(shown.points)
        places = _array(shown.places.astype(np.float32))
        fields = {"places": places, "titles": list(shown.titles), "menu": self._menus[menu_key]}
        self.parts[shown.key] = self._pack(shown, [name for name in columns if name in CHANGING], fields)
        self.frames[shown.key] = shown
        return shown

    def arrange(self, tracks: dict[str, list[Shown]]) -> None:
        """Set the tracks, and forget the frames that are in none."""
        self.tracks = {name: frames for name, frames in tracks.items() if frames}
        self.frames = {shown.key: shown for frames in tracks.values() for shown in frames}
        self.parts = {key: self.parts[key] for shown in self.frames.values() for key in (shown.table, shown.key)}
        self._menus = {key: menu for key, menu in self._menus.items() if key[0] in self.parts}

    def for_a_page(self, color: str | None, *, has_umap: bool) -> "Scene":
        """Return a copy to export. A page gets no more frames, so it leaves out a UMAP track that is incomplete."""
        page = copy(self)
        tracks = dict(self.tracks)
        if not has_umap or tracks.get("UMAP") == tracks["PCA"]:
            tracks.pop("UMAP", None)
        page.color = color
        page.arrange(tracks)
        return page

    def outline(self) -> Json:
        """Describe the tracks and their frames, without the packed parts."""
        fields = ("key", "table", "caption", "trust", "step", "is_sample", "pins")
        tracks = [
            {"name": name, "frames": [{field: getattr(shown, field) for field in fields} for shown in frames]}
            for name, frames in self.tracks.items()
        ]
        return {"tracks": tracks, "color": self.color}

    def menu(self, shown: Shown) -> list[str]:
        """List the columns that can colour a frame."""
        return self._menus[(shown.table, *_column_names(shown))]

    def coloring(self, shown: Shown, column: str) -> Coloring:
        return self._palette.color_by(shown.points[column], shown.points.get("type"))

    def _pack(self, shown: Shown, columns: list[str], fields: Json) -> bytes:
        """Return a gzipped JSON object that has these fields, and these columns under "columns"."""
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as file:
            encoded = _json_list(self._column(shown, column) for column in columns)
            for piece in _json_object(fields, "columns", encoded):
                file.write(piece.encode())
        return packed.getvalue()

    def _column(self, shown: Shown, name: str) -> Iterator[str]:
        """Encode a column's colours, and also its values unless the legend has them all."""
        column = shown.points[name]
        if name in NAMES:
            return _json_object({"name": name}, "text", _json_texts(column, None))
        coloring = self.coloring(shown, name)
        fields = {**vars(coloring), "name": name, "codes": _array(coloring.codes)}
        numbers = _exact_numbers(column) if coloring.is_ramp else None
        if numbers is not None:
            trust = "trust (computed)" if "trust (computed)" in shown.points else "trust"
            if name in self._rounded or (shown.trust and name == trust):
                numbers = numbers.round(3)
            return _json_object(fields, "numbers", [json.dumps(_array(numbers))])
        is_in_legend = not coloring.is_ramp and np.count_nonzero(coloring.codes < coloring.absent) == column.count()
        return _json_object(fields, "text", ["null"] if is_in_legend else _json_texts(column, LONGEST_TEXT))


def _column_names(shown: Shown) -> list[str]:
    return [name for name in shown.points if name != ENTITY]


def card_values(points: pd.DataFrame, columns: Sequence[str]) -> list[Json]:
    """Return the values on the hover card of each of a few points. A column that they lack gives None."""
    texts = {name: as_text(points[name]) for name in columns if name in points}
    table = pd.DataFrame(texts, index=points.index, columns=list(columns), dtype="string")
    return json.loads(table.to_json(orient="records"))


def _exact_numbers(column: pd.Series) -> np.ndarray | None:
    """Return the column as floats if it holds numbers that the browser would write unchanged, or else None."""
    if column.dtype.kind == "f" and column.dtype.itemsize in (4, 8):
        return column.to_numpy(f"f{column.dtype.itemsize}", na_value=np.nan)
    if column.dtype.kind in "iu" and max(-int(column.min()), int(column.max())) <= LARGEST_EXACT_INTEGER:
        return column.to_numpy(float, na_value=np.nan)
    return None


# JSON is written piece by piece, since that of a million rows would be several times their size while it is made.
def _json_object(fields: Json, key: str, value: Iterable[str]) -> Iterator[str]:
    """Yield an object with these fields and one more, `key`, whose value is given as pieces of JSON."""
    yield json.dumps({**fields, key: None}).removesuffix("null}")
    yield from value
    yield "}"


def _json_list(items: Iterable[Iterable[str]]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        yield "," if index else ""
        yield from item
    yield "]"


def _json_texts(column: pd.Series, longest: int | None) -> Iterator[str]:
    blocks = (column.iloc[start : start + ROWS_AT_ONCE] for start in range(0, len(column), ROWS_AT_ONCE))
    # Each block is encoded as a list, and loses its brackets.
    return _json_list([as_text(block, longest).to_json(orient="values")[1:-1]] for block in blocks)


def _array(values: np.ndarray) -> Json:
    return {"dtype": values.dtype.name, "base64": base64.b64encode(values.tobytes()).decode()}
