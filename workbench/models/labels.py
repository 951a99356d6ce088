"""The labels that a user gives to the entities of some data, as columns beside the imported ones.

    home/labels/IDENTITY/00000007-3fa9c1d2.parquet    one change to one column: names and their new labels
    an export's graph/labels.json                     the labels that it was exported with, and its own identity

A change is written once, under a name that no other writer can pick. So kernels need no lock, a kill or a full disk
leaves all earlier changes whole, and undoing is removing a file. A column is its changes, applied in order.
Like metadata, labels are stored as text, with the name of their type. This module runs in kernels and in workers.
"""

import secrets
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.identity import EXPORTED_LABELS, digest, identity_of
from workbench.data.layout import ENTITY, DataFolder
from workbench.errors import Damaged, InputError, WorkbenchError
from workbench.io.column_types import TEXT, infer_type
from workbench.store import areas, home
from workbench.store.checksums import checked, was_stored
from workbench.store.files import read_record, replacing, write_json

RESERVED = ("name", "display_name", "type", "degree", "partition", "x", "y", ENTITY)  # columns that a map has itself
TEXTS = pa.large_string()
YOURS = " (yours)"  # ends the name of a column of labels, once the data is read with a column of that name

_made: defaultdict[Path, list[Path]] = defaultdict(list)  # by folder, the changes that this process can undo


class OwnColumn(NamedTuple):
    """Labels as text, each with its entity's key from `keys_of`. In a change, null takes a label away."""

    keys: pa.Array
    texts: pa.Array
    type: str

    def at(self, keys: pa.Array) -> pa.Array:
        """Return the labels of these entities, with null for those that have none."""
        return self.texts.take(pc.index_in(keys, self.keys))


def keys_of(names: pa.Array, types: pa.Array | None) -> pa.Array:
    """Return what labels are filed under: the name, after the type and a tab if the data has several types."""
    if types is None:
        return names.cast(TEXTS)
    return pc.binary_join_element_wise(types.cast(TEXTS), names.cast(TEXTS), pa.scalar("\t", TEXTS))


@dataclass(frozen=True)
class Labels:
    """Where the labels of some data are. A call to a worker can take this, since a worker may have another home."""

    data: Path
    folder: Path

    @classmethod
    def of(cls, data: Path) -> "Labels":
        return cls(data, home.locate() / areas.LABELS / identity_of(DataFolder(data)))

    def stamp(self) -> int:
        """Return a number that is different after any kernel's change or undo. It costs one listing of a folder."""
        return int(digest(self._changes()), 16)

    def read(self) -> dict[str, OwnColumn]:
        """Return the columns that have any label, by name. One that is named like an imported one gets a suffix."""
        imported = DataFolder(self.data).manifest["labels"]
        return {name + YOURS if name in imported else name: column for name, column in self._columns().items()}

    def change(self, column: str, change: OwnColumn) -> None:
        """Store one change to a column. Of two labels for the same entity, the later one counts."""
        self.check_name(column)
        plain = column.removesuffix(YOURS)
        if plain in DataFolder(self.data).manifest["labels"] and plain in self._columns():
            column = plain
        number = 1 + max((int(name[:8]) for name in self._changes()), default=0)
        file = self.folder / f"{number:08d}-{secrets.token_hex(4)}.parquet"
        table = pa.table({"key": change.keys, "label": change.texts}, metadata={"column": column, "type": change.type})
        try:
            home.area(areas.LABELS)
            self.folder.mkdir(exist_ok=True)
            with replacing(file, durable=True) as partial:
                pq.write_table(table, partial, write_page_checksum=True)
        except OSError as error:
            raise WorkbenchError(
                f"These labels were not stored, and the earlier ones are safe. Writing in {self.folder} failed: "
                f"{error.strerror or error}. Free some space, or check that you may write there, and set them again."
            ) from None
        _made[self.folder].append(file)

    def check_name(self, column: object) -> None:
        """Raise InputError unless the user may have a column of this name."""
        if not isinstance(column, str) or not column.strip():
            raise InputError(f"A column of labels needs a name, such as 'topic', and got {column!r:.80}.")
        data = DataFolder(self.data)
        if column in data.manifest["labels"]:
            copy = corrected(column)
            raise InputError(
                f"The column {column!r} was imported, and labels never overwrite that. To correct it, copy it with "
                f"model.set_labels({copy!r}, model.metadata[{column!r}]), and set your labels in {copy!r}."
            )
        is_reserved = column in RESERVED and (column != "type" or data.is_typed)
        if is_reserved or column in (f"{name} (label)" for name in RESERVED if name in data.manifest["labels"]):
            raise InputError(f"Maps have a column {column!r} of their own. Choose another name, as {'my ' + column!r}.")

    @property
    def latest(self) -> Path | None:
        """This kernel's latest change that has not been undone, whether it came from Python or from a map."""
        return _made[self.folder][-1] if _made[self.folder] else None

    def undo(self, change: Path | None = None) -> None:
        """Take back one of this kernel's changes, by default the latest. All others stay."""
        change = change or self.latest
        if change in _made[self.folder]:
            change.unlink(missing_ok=True)
            _made[self.folder].remove(change)

    def export(self, copy: Path) -> None:
        """Put today's labels into a copy of the data's folder. From then on, it shares labels only with like copies."""
        columns = {
            name: {"keys": column.keys.to_pylist(), "labels": column.texts.to_pylist(), "type": column.type}
            for name, column in self.read().items()
        }
        write_json(copy / EXPORTED_LABELS, {"identity": digest(self.folder.name, columns), "columns": columns})

    def _columns(self) -> dict[str, OwnColumn]:
        while True:
            changes = self._changes()
            try:
                return _apply(self.data, changes, self.folder)
            except FileNotFoundError:
                if self._changes() == changes:  # else another kernel has just undone one
                    raise

    def _changes(self) -> tuple[str, ...]:
        return tuple(sorted(file.name for file in self.folder.glob("[0-9]" * 8 + "-*.parquet")))


def corrected(column: str) -> str:
    """Name the user's copy of an imported column."""
    return f"{column} (corrected)"


@lru_cache(2)
def _apply(data: Path, files: tuple[str, ...], folder: Path) -> dict[str, OwnColumn]:
    changes = defaultdict(list)
    if was_stored(data / EXPORTED_LABELS):
        for name, stored in read_record(checked(data / EXPORTED_LABELS))["columns"].items():
            keys, texts = pa.array(stored["keys"], TEXTS), pa.array(stored["labels"], TEXTS)
            changes[name].append(OwnColumn(keys, texts, stored["type"]))
    for file in files:
        name, change = _read_change(folder / file, (folder / file).stat().st_mtime_ns)
        changes[name].append(change)
    columns = {name: _merge(parts) for name, parts in changes.items()}
    return {name: column for name, column in columns.items() if len(column.keys)}


@lru_cache(4096)
def _read_change(file: Path, _modified: int) -> tuple[str, OwnColumn]:
    content = pa.BufferReader(file.read_bytes())
    try:
        table = pq.ParquetFile(content, page_checksum_verification=True).read(use_threads=False)
        facts = table.schema.metadata
        keys, texts = (table[name].combine_chunks().cast(TEXTS) for name in ("key", "label"))
        return facts[b"column"].decode(), OwnColumn(keys, texts, facts[b"type"].decode())
    except (OSError, ValueError, KeyError, TypeError):
        remedy = "Restore it from a copy, or remove it, which undoes that one change"
        raise Damaged(f"{file}, which has a change to your labels, is damaged. {remedy}.", cause="damaged") from None


def _merge(changes: list[OwnColumn]) -> OwnColumn:
    """Apply changes in order. Only the labels that remain decide the column's type."""
    keys = pa.concat_arrays([change.keys for change in changes])[::-1]
    texts = pa.concat_arrays([change.texts for change in changes])[::-1]
    types = pa.concat_arrays([pa.repeat(change.type, len(change.keys)) for change in changes])[::-1]
    latest = pc.index_in(keys.unique(), keys)
    remaining = latest.filter(texts.take(latest).is_valid())
    texts = texts.take(remaining)
    return OwnColumn(keys.take(remaining), texts, _common_type(set(types.take(remaining).unique().to_pylist()), texts))


def _common_type(types: set[str], texts: pa.Array) -> str:
    """The view gives all labels as text, so a "7" among numbers is a number."""
    if len(types) == 1:
        return types.pop()
    inferred = infer_type(texts)
    return inferred if inferred in types or types <= {"integer", "float", "float32"} else TEXT
