"""Open a source of vectors in the way that its format calls for."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from workbench import extras
from workbench.errors import InputError
from workbench.families.vectors.arrays import check_shape, choose_key, row_slices
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.worker.tables import read_table
from workbench.io.column_types import types_of_frame
from workbench.io.source import Source
from workbench.io.worker.arrays import array_as_text, is_sparse, open_npy, open_npz
from workbench.io.worker.file_kinds import Kind, kind_of, wrong_kind
from workbench.io.worker.hdf5 import open_hdf5
from workbench.io.worker.labels import frame_as_text
from workbench.io.worker.list_lines import open_list_lines
from workbench.io.worker.typed_tables import TYPED_KINDS
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream
from workbench.io.worker.word_vectors import open_word_vectors
from workbench.models.calls import ModelFiles
from workbench.models.labels import Labels
from workbench.models.metadata import Metadata
from workbench.models.worker.queries import open_vectors

EXPORTED_NAMES = {"names": "name", "types": "type"}  # the label that each array of our HDF5 export becomes


def open_stream(source: Source, options: VectorOptions, scratch: Path, open_files: ExitStack) -> VectorStream:
    """Return the source's vectors. They can be read until `open_files` is closed."""
    kind, stream = kind_of(source), None
    if kind is Kind.NPZ:
        return _read_arrays(source, open_npz(source, scratch), options)
    if kind is Kind.HDF5:
        file = open_files.enter_context(open_hdf5(source, scratch))
        if "obs" in file and "var" in file:
            return _read_anndata(source["label"], file, options)
        return _read_arrays(source, _arrays_in(file), options)
    if "model" in options:
        stream = _read_model(source["label"], options["model"])
    elif kind is Kind.NPY:
        stream = _read_array(source["label"], "an array", open_npy(source, scratch))
    elif kind is Kind.TEXT:
        stream = _read_lines(source, options)
    elif kind not in (Kind.TEXT, Kind.WORKBOOK, *TYPED_KINDS):
        raise wrong_kind(source, "vectors")
    if stream and options["key"] is not None:
        raise InputError(f"There is only one set of vectors in {stream.label}. Leave key= out.")
    return stream or read_table(source, options, scratch)


def _read_lines(source: Source, options: VectorOptions) -> VectorStream | None:
    """Return the vectors of a text that is no table. Arguments that only a table takes say that it is one."""
    said = source["options"]
    if said.get("delimiter", " ") != " ":
        return None
    stream = open_list_lines(source) or (None if said.get("header") else open_word_vectors(source))
    has_columns = options["key"] is not None or type(options["names"]) is int
    return None if stream and has_columns and stream.unit == "line" else stream


def _read_array(label: str, form: str, array: Any) -> VectorStream:
    check_shape(label, array.shape, array.dtype.kind)
    return VectorStream(label, form, _blocks(array.shape, array.__getitem__))


def _blocks(shape: tuple[int, ...], read: Callable[[slice], np.ndarray]) -> Iterator[VectorBlock]:
    for rows in row_slices(*shape):
        yield VectorBlock(read(rows), range(rows.start, rows.stop), rows.stop / shape[0])


def _arrays_in(group: h5py.Group) -> dict[str, h5py.Dataset]:
    items: dict[str, Any] = {}
    group.visititems(items.__setitem__)
    return {name: item for name, item in items.items() if isinstance(item, h5py.Dataset) and item.shape}


def _read_arrays(source: Source, arrays: Mapping[str, Any], options: VectorOptions) -> VectorStream:
    """Return one matrix. Arrays with a value for each row are its labels, and the first of distinct texts its names."""
    if is_sparse(arrays):
        raise InputError(f"{source['label']} holds a sparse matrix. Give scipy.sparse.load_npz(path).")
    key = choose_key(source["label"], options["key"], {name: array.shape for name, array in arrays.items()})
    stream = _read_array(source["label"], f"the array {key!r}", arrays[key])
    facts = {name: getattr(array, "attrs", {}) for name, array in arrays.items()}  # which our HDF5 export writes
    for name in sorted(arrays, key=lambda name: facts[name].get("workbench_position", -1)):
        array = arrays[name]
        if array.shape == arrays[key].shape[:1]:
            column = name if name == options["names"] else EXPORTED_NAMES.get(name, name)
            if "workbench_column" in facts[name]:
                column = facts[name]["workbench_column"]
                stream.column_types[column] = facts[name]["workbench_type"]
            texts = stream.labels[column] = array_as_text(source, name, array[:])
            are_distinct_texts = array.dtype.kind in "OSU" and len(texts.unique()) == len(texts)
            if column == "name" or (are_distinct_texts and stream.name_column is None):
                stream.name_column = column
    return stream


def _read_anndata(label: str, file: h5py.File, options: VectorOptions) -> VectorStream:
    extras.require("cells", "Reading AnnData", but="harmonypy")
    from anndata.io import read_elem

    if isinstance(file.get("obsm"), h5py.Dataset):
        raise InputError(f"{label} is in an early form of AnnData. Give anndata.read_h5ad(path).")
    arrays = _arrays_in(file["obsm"]) if "obsm" in file else {}
    key = choose_key(f"The obsm of {label}", options["key"], {name: array.shape for name, array in arrays.items()})
    stream, obs = _read_array(label, f"obsm[{key!r}]", arrays[key]), read_elem(file["obs"])
    stream.labels, stream.name_column, stream.column_types = frame_as_text(obs), "", types_of_frame(obs)
    return stream


def open_model_rows(where: dict[str, str]) -> tuple[Any, Any, np.ndarray]:
    """Return a model's data, the reader of its vectors, and the entity of each row that is imported."""
    files = ModelFiles(Path(where["data"]), Path(where["folder"]), Path(where["root"]), where["reader"])
    data, stored = open_vectors(files)
    entities = data.in_source_order(range(data.num_entities))
    return data, stored, entities[~np.isin(entities, stored.untrained)]


def _read_model(label: str, where: dict[str, str]) -> VectorStream:
    """Return the vectors of one of our models, without those that were never trained and so mean nothing."""
    data, stored, entities = open_model_rows(where)
    blocks = _blocks((len(entities), stored.dim), lambda rows: stored.vectors(entities[rows]))
    stream = VectorStream(
        label,
        "a model's vectors",
        blocks,
        "row",
        "name",
    )
    table = data.describe(entities)
    stream.labels = {name: table[name].combine_chunks() for name in table.column_names}
    metadata = Metadata(Labels(data.path, Path(where["labels"])))
    stream.labels |= {name: metadata.text(name).take(entities) for name in metadata.own}
    stream.column_types = data.manifest["label_types"] | {name: column.type for name, column in metadata.own.items()}
    if len(stored.untrained):
        example = data.names[stored.untrained[0]].as_py()
        which = f"{len(stored.untrained):,} of the {data.num_entities:,} entities, such as {example!r}"
        stream.warnings.append(f"Left out {which}. They have no training edge, so their vectors mean nothing.")
    return stream
