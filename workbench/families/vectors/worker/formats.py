"""Open a source of vectors in the way that its format calls for."""

from contextlib import ExitStack
from pathlib import Path

from workbench.errors import InputError
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker import arrays
from workbench.families.vectors.worker.tables import read_table
from workbench.io.source import Source
from workbench.io.worker.file_kinds import Kind, kind_of, wrong_kind
from workbench.io.worker.hdf5 import open_hdf5
from workbench.io.worker.list_lines import open_list_lines
from workbench.io.worker.typed_tables import TYPED_KINDS
from workbench.io.worker.vector_blocks import VectorStream
from workbench.io.worker.word_vectors import open_word_vectors


def open_stream(source: Source, options: VectorOptions, scratch: Path, open_files: ExitStack) -> VectorStream:
    """Return the source's vectors. They can be read until `open_files` is closed."""
    kind = kind_of(source)
    if kind is Kind.NPZ:
        return arrays.read_npz(source, options, scratch)
    if kind is Kind.HDF5:
        return arrays.read_hdf5(source, open_files.enter_context(open_hdf5(source, scratch)), options)
    stream = None
    if "model" in options:
        stream = arrays.read_model(source["label"], options["model"])
    elif kind is Kind.NPY:
        stream = arrays.read_npy(source, scratch)
    elif kind is Kind.TEXT and "is_projector" not in options:
        stream = _open_lines(source, options)
    elif kind not in (Kind.TEXT, Kind.WORKBOOK, *TYPED_KINDS):
        raise wrong_kind(source, "vectors")
    if stream is None:
        return read_table(source, options, scratch)
    if options["key"] is not None:
        raise InputError(f"There is only one set of vectors in {stream.label}. Leave key= out.")
    return stream


def _open_lines(source: Source, options: VectorOptions) -> VectorStream | None:
    """Return the vectors of a text that is no table. Arguments that only a table takes say that it is one."""
    said = source["options"]
    if "delimiter" in said and said["delimiter"] != " ":
        return None
    stream = open_list_lines(source) or (None if said.get("header") else open_word_vectors(source))
    has_columns = options["key"] is not None or type(options["names"]) is int
    return None if stream and has_columns and stream.unit == "line" else stream
