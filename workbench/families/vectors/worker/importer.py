"""The import of vectors. They need not fit in memory, but their names and metadata must."""

from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE, DataFolder, Partitioning
from workbench.data.worker.writer import DataParts, write_data
from workbench.families.vectors import calls
from workbench.families.vectors.worker import images
from workbench.families.vectors.worker.formats import open_model_rows, open_stream
from workbench.families.vectors.worker.row_names import RowNames
from workbench.families.vectors.worker.vector_file import VectorFile
from workbench.io.source import Source
from workbench.io.worker.account import file_account
from workbench.io.worker.labels import as_labels
from workbench.io.worker.typed_tables import declared_types
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.models.model import write_model_manifest
from workbench.store.checksums import fingerprint, publish_once

DISPLAY_NAME = "display_name"


@calls.import_vectors.implementation
def import_vectors(files: Files, options: calls.VectorOptions, output: Output) -> None:
    this_job().phase("reading")
    scratch, by_role = this_job().folder.inputs, {role: group[0] for role, group in files.items()}
    output.staged.mkdir()
    with ExitStack() as open_files:
        stream = open_stream(by_role["vectors"], options, scratch, open_files)
        vectors = VectorFile(stream, output.staged)
    if stream.is_table and "names" not in files:
        vectors.leave_out_total()
    if stream.is_vocabulary and "names" not in files and options["names"] is None:
        vectors.leave_out_repeats()
    rows = RowNames(vectors, by_role, options, scratch)
    if vectors.is_zero.any():
        example = rows.names[int(vectors.is_zero.argmax())].as_py()
        which = f"{vectors.is_zero.sum():,} of the {len(rows.names):,} vectors, such as {example!r}"
        stream.warnings.append(f"Only zeros are in {which}. They have no direction, so `neighbors` leaves them out.")

    account = file_account("vectors", stream.label, len(rows.names), stream.form, stream.notes() + rows.notes)
    report = {"files": [account, *rows.accounts], "notes": [], "warnings": stream.warnings}
    parts = DataParts.in_order(options["name"], rows.names, DEFAULT_TYPE, report)
    parts.labels = as_labels(rows.labels)
    side_tables = [*files.get("rows", ()), *files.get("metadata", ())]
    parts.label_types = stream.column_types | declared_types(side_tables, scratch)
    parts.facts = {"vectors": {"dim": vectors.dim}}
    if DISPLAY_NAME in parts.labels:
        parts.facts[DISPLAY_NAME] = DISPLAY_NAME
    if rows.types is not None:
        _sort_by_type(parts)
        vectors.keep(parts.positions)
    _store_images(DataFolder(output.staged / "graph"), parts, vectors, rows.name_column, by_role, options)
    # Other metadata or images leave it the same data, so the user's labels stay with it.
    parts.origin = by_role["vectors"]["digest"], fingerprint(output.staged / "vectors.npy")
    write_data(output.staged / "graph", parts)
    write_model_manifest(output.staged, "vectors", {"dim": vectors.dim})
    publish_once(output.staged, output.target)


def _store_images(
    data: DataFolder,
    parts: DataParts,
    vectors: VectorFile,
    name_column: str | None,
    files: dict[str, Source],
    options: calls.VectorOptions,
) -> None:
    """Store the images that were given, or else any that the source has because it is one of our models."""
    data.path.mkdir()
    if "images" in files:
        images.store_staged(data.images_file, parts, vectors, files["images"], options["images"])
    elif "images" in options:
        images.store_column(data.images_file, parts, name_column, options["images"])
    elif "model" in options:
        source, _, entities = open_model_rows(options["model"])
        if source.manifest["images"]:
            images.copy_rows(source.images_file, entities[vectors.source_rows], data.images_file, parts)


def _sort_by_type(parts: DataParts) -> None:
    """Put the entities in their stored order, which is type by type."""
    types: pa.DictionaryArray = parts.labels.pop("type").fill_null(DEFAULT_TYPE).dictionary_encode()
    order = np.argsort(types.indices.to_numpy(), kind="stable")
    parts.positions, parts.names, parts.type_names = order, parts.names.take(order), types.dictionary.to_pylist()
    parts.labels = {name: column.take(order) for name, column in parts.labels.items()}
    parts.partitioning = Partitioning([[count] for count in np.bincount(types.indices.to_numpy()).tolist()])
