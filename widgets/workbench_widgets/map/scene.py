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
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy

import numpy as np
import pandas as pd

from workbench.data.layout import ENTITY
from workbench.maps.color_menu import color_columns
from workbench.maps.shown import Shown
from workbench.store.files import Json
from workbench_widgets.core.colors import LONGEST_TEXT, MAX_CLASSES, Coloring, Palette, as_text
from workbench_widgets.core.scales import SHARES, Amounts
from workbench_widgets.map.titling import Titling

NAMES = ("name", "display_name")
CHANGING = ("predicted", "trust", "trust (computed)")  # frames of one table differ in these, and in any that they name
ROWS_AT_ONCE = 5_000
MOST_CHARACTERS = 20_000_000  # of one column. Its texts are cut only so far that they fit
MOST_TITLED = 30  # columns whose classes get titles
LARGEST_EXACT_INTEGER = 2**53  # in JavaScript


class Scene:
    def __init__(self, color: str | None = None, *, rounded: Sequence[str] = ()) -> None:
        """`rounded` names columns that we computed, to be sent with three decimals. The user's are never rounded."""
        self.color = color  # the column to colour by, until the user chooses another
        self.switched: set[str] = set()  # columns that the user has switched between classes and a scale
        self._rounded = rounded
        self.frames: dict[str, Shown] = {}
        self.tracks: dict[str, list[Shown]] = {}
        self.parts: dict[str, bytes] = {}  # by the key of a frame or of a table
        self._palette = Palette()
        self._menus: dict[tuple[str, ...], list[str]] = {}  # by the key of a table, and a frame's column names
        self._classes: dict[str, dict[str, Coloring]] = {}  # by the key of a table, and the name of a column

    def add(self, shown: Shown) -> Shown:
        """Pack a frame, and its table if that is new. It is shown once `arrange` has put it in a track."""
        columns = _column_names(shown)
        changing = [name for name in columns if name in (*CHANGING, *shown.labeled, *shown.changing)]
        menu_key = (shown.table, *columns)
        if menu_key not in self._menus:
            self._menus[menu_key] = color_columns(shown.points)
        if shown.table not in self.parts:
            self._classes[shown.table] = {}
            self.parts[shown.table] = self._pack(shown, [name for name in columns if name not in changing], dict)

        if shown.images and shown.images.key not in self.parts:
            self.parts[shown.images.key] = shown.images.pack()

        def fields() -> Json:
            places = _array(shown.places.astype(np.float32))
            return {"places": places, "menu": self._menus[menu_key], **self._titles(shown)}

        self.parts[shown.key] = self._pack(shown, changing, fields)
        self.frames[shown.key] = shown
        return shown

    def arrange(self, tracks: dict[str, list[Shown]]) -> None:
        """Set the tracks, and forget the frames that are in none."""
        self.tracks = {name: frames for name, frames in tracks.items() if frames}
        self.frames = {shown.key: shown for frames in tracks.values() for shown in frames}
        keys = [key for shown in self.frames.values() for key in (shown.table, shown.key, _images_key(shown)) if key]
        self.parts = {key: self.parts[key] for key in keys}
        self._menus = {key: menu for key, menu in self._menus.items() if key[0] in self.parts}
        self._classes = {key: classes for key, classes in self._classes.items() if key in self.parts}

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
        tracks = [{"name": name, "frames": list(map(_outline_of, frames))} for name, frames in self.tracks.items()]
        return {"tracks": tracks, "color": self.color}

    def menu(self, shown: Shown) -> list[str]:
        """List the columns that can colour a frame."""
        return self._menus[(shown.table, *_column_names(shown))]

    def coloring(self, shown: Shown, column: str, *, is_switched: bool | None = None) -> Coloring:
        """Colour a frame by a column: by default in the way that the user has chosen."""
        is_switched = column in self.switched if is_switched is None else is_switched
        points = shown.points
        return self._palette.color_by(points[column], points.get("type"), shown.places, is_switched=is_switched)

    def _titles(self, shown: Shown) -> Json:
        """Return the box that is shown at first, the clusters' titles, and the titles for each column of classes."""
        titling, classes = Titling(shown), self._classes[shown.table]
        titled = [name for name in classes if name in shown.points]
        by_column = [[name, titling.titles(name, classes[name])] for name in titled]
        return {"box": titling.box.tolist(), "titles": titling.titles(), "titles_by_column": by_column}

    def _pack(self, shown: Shown, columns: list[str], fields: Callable[[], Json]) -> bytes:
        """Return a gzipped JSON object that has these columns under "columns", and the fields that are then made."""
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=4, mtime=0) as file:
            file.write(b'{"columns":')
            for piece in _json_list(self._column(shown, column) for column in columns):
                file.write(piece.encode())
            rest = json.dumps(fields())[1:]
            file.write((rest if rest == "}" else f",{rest}").encode())
        return packed.getvalue()

    def _column(self, shown: Shown, name: str) -> Iterator[str]:
        """Encode a column's colours, and also its values unless the legend has them all."""
        column = shown.points[name]
        if name in NAMES:
            return _json_object({"name": name, "kind": "text"}, "text", _json_texts(column, None))
        amounts = Amounts.of(column)
        coloring = self.coloring(shown, name, is_switched=False)
        kind = "text" if amounts is None else "date" if amounts.are_dates else "number"
        fields = {**vars(coloring), "name": name, "kind": kind, "codes": _array(coloring.codes)}
        self._note_classes(shown, name, coloring)
        if amounts is not None and name not in SHARES and (not coloring.is_ramp or _has_few_values(column)):
            other = self.coloring(shown, name, is_switched=True)
            fields |= {"switched": {**vars(other), "codes": None}, "switched_codes": _array(other.codes)}
            self._note_classes(shown, name, other)
        if kind == "number" and (numbers := _exact_numbers(column)) is not None:
            trust = "trust (computed)" if "trust (computed)" in shown.points else "trust"
            if name in self._rounded or (shown.trust and name == trust):
                numbers = numbers.round(3)
            return _json_object(fields, "numbers", [json.dumps(_array(numbers))])
        if amounts is not None and amounts.are_dates:
            fields["numbers"] = _array(amounts.values)
        is_in_legend = not coloring.is_ramp and np.count_nonzero(coloring.codes < coloring.absent) == column.count()
        if is_in_legend and all(len(label) <= LONGEST_TEXT for label in coloring.labels):
            return _json_object(fields, "text", ["null"])
        if longest := _cut_at(column):
            fields["cut_at"] = longest
        return _json_object(fields, "text", _json_texts(column, longest))

    def _note_classes(self, shown: Shown, name: str, coloring: Coloring) -> None:
        """Keep a colouring by classes, from which each frame of this table gets titles."""
        classes = self._classes[shown.table]
        is_wanted = len(classes) < MOST_TITLED or name in (self.color, "cluster", *classes, *shown.labeled)
        if is_wanted and not coloring.is_ramp:
            classes[name] = coloring


def _has_few_values(column: pd.Series) -> bool:
    return column.iloc[:ROWS_AT_ONCE].nunique() <= MAX_CLASSES and column.nunique() <= MAX_CLASSES


def _cut_at(column: pd.Series) -> int | None:
    """Return the length at which a column's texts must be cut, or None if all of them fit."""
    longest = max(LONGEST_TEXT, MOST_CHARACTERS // max(1, len(column)))
    starts = range(0, len(column), ROWS_AT_ONCE)
    lengths = pd.concat(as_text(column.iloc[start : start + ROWS_AT_ONCE], None).str.len() for start in starts)
    return longest if lengths.sum() > MOST_CHARACTERS and lengths.max() > longest else None


def _images_key(shown: Shown) -> str | None:
    return shown.images.key if shown.images else None


def _outline_of(shown: Shown) -> Json:
    fields = ("key", "table", "caption", "trust", "step", "is_sample", "pins", "added", "labeled")
    given = {field: getattr(shown, field) for field in fields}
    return {**given, "hidden_types": list(shown.hidden_types), "images": _images_key(shown)}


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
