"""The import of vectors. They need not fit in memory, but their names and metadata must."""

from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE, Partitioning
from workbench.data.worker.writer import DataParts, write_data
from workbench.families.vectors import calls
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker.formats import open_stream
from workbench.families.vectors.worker.row_names import RowNames
from workbench.families.vectors.worker.vector_file import VectorFile
from workbench.io.worker.account import file_account
from workbench.io.worker.totals import is_sum, is_total_name
from workbench.io.worker.typed_tables import declared_types
from workbench.io.worker.vector_blocks import VectorStream
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.models.model import write_model_manifest
from workbench.store.checksums import publish_once
from workbench.units import counted

DISPLAY_NAME = "display_name"


@calls.import_vectors.implementation
def import_vectors(files: Files, options: VectorOptions, output: Output) -> None:
    this_job().phase("reading")
    scratch = this_job().folder.inputs
    output.staged.mkdir()
    with ExitStack() as open_files:
        stream = open_stream(files["vectors"][0], options, scratch, open_files)
        vectors = VectorFile(stream, output.staged)
    warnings = list(stream.warnings)
    if stream.is_table and "names" not in files:
        warnings += _leave_out_total(stream, vectors)
    if stream.is_vocabulary and "names" not in files and options["names"] is None:
        warnings += _leave_out_repeats(stream, vectors)
    rows = RowNames(stream, vectors, files, options, scratch)
    warnings += rows.warnings
    if vectors.is_zero.any():
        example = rows.names[int(vectors.is_zero.argmax())].as_py()
        which = f"{vectors.is_zero.sum():,} of the {len(rows.names):,} vectors, such as {example!r}"
        warnings.append(f"Only zeros are in {which}. They have no direction, so `neighbors` leaves them out.")

    account = file_account("vectors", stream.label, len(rows.names), stream.form, stream.notes() + rows.notes)
    report = {"files": [account, *rows.accounts], "notes": [], "warnings": warnings}
    parts = DataParts.in_order(options["name"], rows.names, DEFAULT_TYPE, report)
    parts.labels = {name: pc.if_else(pc.equal(column, ""), None, column) for name, column in rows.labels.items()}
    side_tables = [*files.get("rows", ()), *files.get("metadata", ())]
    parts.label_types = stream.column_types | declared_types(side_tables, scratch)
    parts.facts = {"vectors": {"dim": vectors.dim}}
    if DISPLAY_NAME in parts.labels:
        parts.facts[DISPLAY_NAME] = DISPLAY_NAME
    if rows.is_typed:
        _sort_by_type(parts)
        vectors.keep(parts.positions)
    write_data(output.staged / "graph", parts)
    write_model_manifest(output.staged, "vectors", {"dim": vectors.dim})
    publish_once(output.staged, output.target)


def _leave_out_total(stream: VectorStream, vectors: VectorFile) -> list[str]:
    """Remove a table's first or last row if it is the total of the others. Return the warning for that."""
    rows = np.arange(len(vectors.places))
    for row, others in (rows[-1:], rows[:-1]), (rows[:1], rows[1:]):
        called = list(filter(is_total_name, (column[row[0]].as_py() for column in vectors.labels.values())))
        if called and len(others) > 1:
            sums = np.sum([block.sum(axis=0, dtype=np.float64) for block in vectors.blocks(others)], axis=0)
            if is_sum(next(vectors.blocks(row))[0], sums):
                vectors.keep(others)
                return [f"Left out the row {called[0]!r} of {stream.label}, which is the sum of the others."]
    return []


def _leave_out_repeats(stream: VectorStream, vectors: VectorFile) -> list[str]:
    """Keep only the first vector of each word, as gensim does. Return the warning for that."""
    words = vectors.labels["name"]
    is_first = pc.index_in(words, words).to_numpy() == np.arange(len(words))
    repeats = np.flatnonzero(~is_first)
    if not 0 < len(repeats) < len(words) / 2:  # so many are labels and no words, which is asked about later
        return []
    example = f"{words[repeats[0]].as_py()!r:.80} on {stream.unit} {vectors.places[repeats[0]]:,}"
    vectors.keep(np.flatnonzero(is_first))
    which = f"{counted(len(repeats), 'repeat')} of a word in {stream.label}, such as {example}"
    return [f"Left out {which}. Each word has its first vector."]


def _sort_by_type(parts: DataParts) -> None:
    """Put the entities in their stored order, which is type by type."""
    types: pa.DictionaryArray = parts.labels.pop("type").fill_null(DEFAULT_TYPE).dictionary_encode()
    order = np.argsort(types.indices.to_numpy(), kind="stable")
    parts.positions, parts.names, parts.type_names = order, parts.names.take(order), types.dictionary.to_pylist()
    parts.labels = {name: column.take(order) for name, column in parts.labels.items()}
    parts.partitioning = Partitioning([[count] for count in np.bincount(types.indices.to_numpy()).tolist()])
