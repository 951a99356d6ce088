"""Write the folder of imported data: its entities, their labels (metadata columns) and the manifest."""

import hashlib
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data import calls
from workbench.data.calls import Files
from workbench.data.identity import digest
from workbench.data.layout import DEFAULT_TYPE, ENTITY, FORMAT, LABEL_PREFIX, LIVE_POINTS, STORED_WARNINGS, Partitioning
from workbench.data.worker.named import ROWS_AT_ONCE, NamedData
from workbench.io.column_types import infer_type, settle_types
from workbench.io.worker.typed_tables import TypedTable, as_text, open_typed_table
from workbench.jobs.calls import Output
from workbench.jobs.context import Context
from workbench.store.checksums import publish_once
from workbench.store.files import Json, write_json


@dataclass
class DataParts:
    """Everything that a reader hands over for data to be written. Entities are in their stored order, type by type."""

    name: str
    names: pa.Array  # of the entities
    positions: np.ndarray  # of each entity in the order of the user's data
    type_names: list[str]
    partitioning: Partitioning
    report: Json  # the import's "files", "notes" and "warnings"
    labels: dict[str, pa.Array] = field(default_factory=dict)
    label_types: dict[str, str] = field(default_factory=dict)  # of those labels whose source declares a type
    facts: Json = field(default_factory=dict)  # entries for the manifest, which override the usual ones
    sample: np.ndarray | None = None  # the entities that the map shows in training; by default, some that have edges
    origin: object = None  # what the entities were read from, for `identity`; by default all the import's files

    @staticmethod
    def in_order(name: str, names: pa.Array, type_: str, report: Json) -> "DataParts":
        """Make the parts for entities of one type, which are stored in the order of the user's data."""
        return DataParts(name, names, np.arange(len(names)), [type_], Partitioning([[len(names)]]), report)

    def types(self) -> list[Json]:
        """Return the manifest's entry for each type: its name, and the sizes of its partitions."""
        types = zip(self.type_names, self.partitioning.sizes, strict=True)
        return [{"name": name, "sizes": sizes} for name, sizes in types]


@calls.import_arrays.implementation
def import_arrays(files: Files, options: dict[str, str], output: Output) -> None:
    """Import a table of entities and some arrays.

    The file under the key "" is the staged table, with the names first. Each other key names an array's .npy file.
    """
    table = open_typed_table(files.pop("")[0], output.staged)
    assert isinstance(table, TypedTable)
    array_names = list(files)
    blocks = [block.columns for block in table.typed_blocks(range(table.width))]
    columns = [pa.concat_arrays(pieces) for pieces in zip(*blocks, strict=True)]
    names, *labels = (_as_label(column) for column in columns)
    parts = DataParts.in_order(options["name"], names, DEFAULT_TYPE, {"files": [], "notes": [], "warnings": []})
    parts.labels = dict(zip((table.header or [])[1:], labels, strict=True))
    parts.label_types = {name: infer_type(column) for name, column in zip(parts.labels, columns[1:], strict=True)}
    parts.facts[options["key"]] = {"arrays": array_names}
    write_data(output.staged, parts)
    for name in array_names:
        shutil.copyfile(files[name][0]["path"], output.staged / f"array-{name}.npy")
    publish_once(output.staged, output.target)


def _as_label(column: pa.Array) -> pa.Array:
    """Return a column as text, in which a missing value is still null."""
    return (as_text(column) if pa.types.is_nested(column.type) else column).cast(pa.large_string())


def write_data(path: Path, parts: DataParts, degrees: np.ndarray | None = None) -> None:
    """Write the table of entities, the manifest and the map's sample. Only a graph has `degrees`."""
    path.mkdir(exist_ok=True)
    data = NamedData(path)
    _write_entities(data.entities_file, parts, degrees)
    write_json(data.manifest_file, _manifest(parts))

    if parts.sample is None:
        eligible = np.arange(len(parts.names)) if degrees is None else np.flatnonzero(degrees)
        sample = np.sort(_sample_by_type(data, eligible))
    else:
        sample = np.sort(parts.sample)
    np.save(data.sample_file, sample)
    pq.write_table(data.describe(sample).append_column(ENTITY, pa.array(sample)), data.sample_table)


def _write_entities(path: Path, parts: DataParts, degrees: np.ndarray | None) -> None:
    columns = {"name": parts.names}
    if degrees is not None:
        columns["degree"] = degrees
    columns["position"] = parts.positions
    labels = {LABEL_PREFIX + name: column for name, column in parts.labels.items()}
    pq.write_table(pa.table(columns | labels), path, row_group_size=250_000, use_dictionary=list(labels))


def _manifest(parts: DataParts) -> Json:
    report = dict(parts.report)
    report[STORED_WARNINGS] = report.pop("warnings")
    return {
        "format": FORMAT,
        "name": parts.name,
        "types": parts.types(),
        "relations": [],
        "splits": {},
        "label_types": settle_types(parts.labels, parts.label_types),
        "report": report,
        "labels": list(parts.labels),
        "identity": _identity(parts),
        **parts.facts,
    }


def _identity(parts: DataParts) -> str | None:
    """Return a hash of what was read, and of the names in its order. See `workbench.data.identity`."""
    origin = parts.origin or (Context.current and Context.current.params.get("digests"))
    if not origin:
        return None
    names, order = hashlib.sha256(), np.argsort(parts.positions, kind="stable")
    for start in range(0, len(order), ROWS_AT_ONCE):
        block = parts.names.take(order[start : start + ROWS_AT_ONCE]).cast(pa.large_string())
        whole = pa.LargeListArray.from_arrays([0, len(block)], block)
        names.update(pc.binary_join(whole, pa.scalar("\n", block.type))[0].as_buffer())
    return digest(origin, parts.type_names, names.hexdigest())


def _sample_by_type(data: NamedData, eligible: np.ndarray) -> np.ndarray:
    """Draw up to LIVE_POINTS of the eligible entities. A small type gets more than its share, so that it is seen."""
    rng = np.random.default_rng(0)
    least_share = 0.2 / len(data.type_names)
    chosen = []
    for type_ in range(len(data.type_names)):
        members = eligible[data.types_of(eligible) == type_]
        share = max(len(members) / max(1, len(eligible)), least_share)
        chosen.append(rng.choice(members, min(len(members), round(LIVE_POINTS * share)), replace=False))
    return rng.permutation(np.concatenate(chosen))[:LIVE_POINTS]
