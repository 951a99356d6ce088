"""The import of vectors. They pass through a block at a time, and only their names and metadata are held."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.arrays.worker.rows import RowFile
from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE, Partitioning
from workbench.data.worker.writer import DataParts, write_data
from workbench.errors import InputError
from workbench.families.vectors import calls
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.temporary_files import NUMBERS_AT_ONCE
from workbench.families.vectors.worker.file_kinds import open_source
from workbench.families.vectors.worker.row_names import Naming
from workbench.families.vectors.worker.source import Rows, Source
from workbench.io.column_types import declared_types
from workbench.io.worker.account import file_account
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.models.model import write_model_manifest
from workbench.store.checksums import publish_once
from workbench.units import counted

LARGEST = 1e15  # beyond this, a vector's squared length may not fit in a float32
DISPLAY_NAME = "display_name"


@calls.import_vectors.implementation
def import_vectors(files: Files, options: VectorOptions, output: Output) -> None:
    this_job().phase("reading")
    file, scratch = files["vectors"][0], this_job().folder.inputs
    output.staged.mkdir()
    try:
        source = open_source(file, options, scratch)
        if options["key"] is not None and not (source.has_key or file.get("has_key")):
            raise InputError(f"There is only one set of vectors in {source.label}. Leave key= out.")
        dim, places, text, zeros = _copy(source, output.staged)
    except InputError as error:  # the tables' reader offers an argument that this call does not have
        raise InputError(str(error).replace(", or pass the right delimiter=", "")) from None
    names = (naming := Naming(source, places, text, options, scratch)).settle(files)
    warnings = [*source.warnings(), *naming.warnings]
    if len(zeros):
        which = f"{len(zeros):,} of the {len(names):,} vectors, such as {names[zeros[0]].as_py()!r}"
        warnings.append(f"Only zeros are in {which}. They have no direction, so `neighbors` leaves them out.")
    account = file_account("vectors", source.label, len(names), source.form, [*source.notes(), *naming.notes])
    parts = DataParts.in_order(
        options["name"], names, DEFAULT_TYPE, {"files": [account], "notes": [], "warnings": warnings}
    )
    parts.labels = {title: pc.if_else(pc.equal(own, ""), None, own) for title, own in naming.labels.items()}
    tables = (table for role in ("vectors", "rows", "metadata") for table in files.get(role, ()))
    parts.label_types = source.column_types | declared_types(tables)
    parts.facts = {"vectors": {"dim": dim}} | ({DISPLAY_NAME: DISPLAY_NAME} if DISPLAY_NAME in parts.labels else {})
    if naming.is_typed:
        _sort_by_type(parts, output.staged)
    write_data(output.staged / "graph", parts)
    write_model_manifest(output.staged, "vectors", {"dim": dim})
    publish_once(output.staged, output.target)


def _copy(source: Source, folder: Path) -> tuple[int, np.ndarray, dict[str, pa.Array], np.ndarray]:
    """Write the vectors. Return their length, their places in the source, the text beside them, and rows of zeros."""
    if (rows := next(source.blocks, None)) is None:
        raise InputError(f"There are no vectors in {source.label}.")
    dim, count, places, zeros = rows.values.shape[1], 0, [], []
    text: dict[str, list[pa.Array]] = {title: [] for title in rows.text}
    with RowFile.create(folder, "vectors", (0, dim)) as table:
        while rows is not None:
            zeros.append(count + np.flatnonzero(_checked_sizes(source, rows, dim) == 0))
            table.write(count, rows.values)
            count += len(rows.values)
            places.append(np.asarray(rows.places))
            for title, column in rows.text.items():
                text[title].append(column.cast(pa.large_string()))
            this_job().advance(round(100 * rows.share_read), 100, "percent")
            rows = next(source.blocks, None)
        table.declare_rows(count)
    columns = {title: pa.concat_arrays(parts) for title, parts in text.items()}
    return dim, np.concatenate(places), columns, np.concatenate(zeros)


def _checked_sizes(source: Source, rows: Rows, dim: int) -> np.ndarray:
    """The largest magnitude in each row."""
    if (found := rows.values.shape[1]) != dim:
        where = f"{source.label}, {source.unit} {rows.places[0]:,}"
        raise InputError(f"{where} has {counted(found, 'value')} where others have {dim}. Mend or remove it.")
    sizes = np.abs(rows.values.astype(np.float64 if rows.values.itemsize > 4 else np.float32, copy=False)).max(axis=1)
    for row in np.flatnonzero(~(sizes <= LARGEST)).tolist():
        name = f" ({rows.text[source.name_column][row].as_py()!r:.80})" if source.name_column in rows.text else ""
        problem = "a value that is not finite (NaN, missing or infinite). Leave such rows out, or fill them in"
        if np.isfinite(sizes[row]):
            problem = f"a value of size {sizes[row]:.3g}, and the limit is {LARGEST:g}. Scale the vectors down"
        raise InputError(f"{source.label}, {source.unit} {rows.places[row]:,}{name} has {problem}.")
    return sizes


def _sort_by_type(parts: DataParts, folder: Path) -> None:
    """Entities are stored type by type."""
    types = parts.labels.pop("type").fill_null(DEFAULT_TYPE).dictionary_encode()
    parts.positions = order = np.argsort(types.indices.to_numpy(), kind="stable")
    parts.names, parts.type_names = parts.names.take(order), types.dictionary.to_pylist()
    parts.labels = {title: column.take(order) for title, column in parts.labels.items()}
    parts.partitioning = Partitioning([[count] for count in np.bincount(types.indices.to_numpy()).tolist()])
    (folder / "vectors.npy").rename(folder / "unsorted.npy")
    with RowFile(folder, "unsorted") as old, RowFile.create(folder, "vectors", old.shape) as new:
        for start in range(0, len(order), step := max(1, NUMBERS_AT_ONCE // old.shape[1])):
            new.write(start, old[order[start : start + step]])
    old.path.unlink()
