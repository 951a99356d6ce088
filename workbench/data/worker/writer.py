"""Write the folder of imported data: its entities, their labels and the manifest."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data import calls
from workbench.data.calls import Files
from workbench.data.label_types import infer_type, settle_types
from workbench.data.layout import DEFAULT_TYPE, ENTITY, FORMAT, LIVE_POINTS, STORED_WARNINGS, Partitioning
from workbench.data.worker.named import LABEL_PREFIX, NamedData
from workbench.jobs.calls import Output
from workbench.store.checksums import publish_once
from workbench.store.files import Json, write_json


@dataclass
class DataParts:
    """Entities are in their stored order, type by type."""

    name: str
    names: pa.Array
    positions: np.ndarray  # of each entity in the user's own order
    type_names: list[str]
    partitioning: Partitioning
    report: Json  # files, notes, warnings
    labels: dict[str, pa.Array] = field(default_factory=dict)
    label_types: dict[str, str] = field(default_factory=dict)  # of those labels whose source declares them
    facts: Json = field(default_factory=dict)  # more for the manifest
    sample: np.ndarray | None = None  # the entities for live maps, if not a fair share of those with edges

    @staticmethod
    def in_order(name: str, names: pa.Array, type_: str, report: Json) -> "DataParts":
        """Of one type, and stored as the user has them."""
        return DataParts(name, names, np.arange(len(names)), [type_], Partitioning([[len(names)]]), report)

    def types(self) -> list[Json]:
        return [{"name": n, "sizes": sizes} for n, sizes in zip(self.type_names, self.partitioning.sizes, strict=True)]


@calls.import_arrays.implementation
def import_arrays(files: Files, options: dict[str, str], output: Output) -> None:
    table, arrays = pq.read_table(files.pop("")[0]["path"]).combine_chunks(), list(files)
    names, *labels = (column.chunk(0).cast(pa.large_string()) for column in table.columns)
    parts = DataParts.in_order(options["name"], names, DEFAULT_TYPE, {"files": [], "notes": [], "warnings": []})
    parts.labels = dict(zip(table.column_names[1:], labels, strict=True))
    parts.label_types = {name: infer_type(table[name]) for name in parts.labels}
    parts.facts[options["key"]] = {"arrays": arrays}
    write_data(output.staged, parts)
    for name in arrays:
        shutil.copyfile(files[name][0]["path"], output.staged / f"array-{name}.npy")
    publish_once(output.staged, output.target)


def write_data(path: Path, parts: DataParts, degrees: np.ndarray | None = None) -> None:
    path.mkdir(exist_ok=True)
    labels = {LABEL_PREFIX + title: column for title, column in parts.labels.items()}
    columns = {"name": parts.names, **({} if degrees is None else {"degree": degrees}), "position": parts.positions}
    data, report = NamedData(path), dict(parts.report)
    pq.write_table(pa.table(columns | labels), data.entities_file, row_group_size=250_000, use_dictionary=list(labels))
    report[STORED_WARNINGS] = report.pop("warnings")
    manifest = {"format": FORMAT, "name": parts.name, "types": parts.types(), "relations": [], "splits": {}}
    manifest["label_types"] = settle_types(parts.labels, parts.label_types)
    write_json(data.manifest_file, {**manifest, "report": report, "labels": list(parts.labels), **parts.facts})
    eligible = np.arange(len(parts.names)) if degrees is None else np.flatnonzero(degrees)
    sample = np.sort(_fair_sample(data, eligible) if parts.sample is None else parts.sample)
    np.save(data.sample_file, sample)
    pq.write_table(data.describe(sample).append_column(ENTITY, pa.array(sample)), data.sample_table)


def _fair_sample(graph: NamedData, trained: np.ndarray) -> np.ndarray:
    """A small type gets more than its share, so that it can be seen."""
    rng, chosen = np.random.default_rng(0), []
    for type_ in range(len(graph.type_names)):
        members = trained[graph.types_of(trained) == type_]
        share = max(len(members) / max(1, len(trained)), 0.2 / len(graph.type_names))
        chosen.append(rng.choice(members, min(len(members), round(LIVE_POINTS * share)), replace=False))
    return rng.permutation(np.concatenate(chosen))[:LIVE_POINTS]
