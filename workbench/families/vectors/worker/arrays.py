"""Vectors that are stored as an array: in .npy, .npz, HDF5 or AnnData's file, or in one of our models."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from workbench import extras
from workbench.errors import InputError
from workbench.families.vectors.arrays import check_shape, choose_key, row_slices
from workbench.families.vectors.calls import VectorOptions
from workbench.io.column_types import types_of_frame
from workbench.io.source import Source
from workbench.io.worker.arrays import array_as_text, is_sparse, open_npy, open_npz
from workbench.io.worker.vector_blocks import VectorBlock, VectorStream
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors

EXPORTED_NAMES = {"names": "name", "types": "type"}  # the label that each array of our HDF5 export becomes


def read_npy(source: Source, scratch: Path) -> VectorStream:
    array = open_npy(source, scratch)
    check_shape(source["label"], array.shape, array.dtype.kind)
    return VectorStream(source["label"], "an array", _blocks(array.shape, array.__getitem__, {}))


def read_npz(source: Source, options: VectorOptions, scratch: Path) -> VectorStream:
    arrays = open_npz(source, scratch)
    if is_sparse(arrays):
        raise InputError(f"{source['label']} holds a sparse matrix. Give scipy.sparse.load_npz(path).")
    return _read_arrays(source, dict(arrays), options)


def read_hdf5(source: Source, file: h5py.File, options: VectorOptions) -> VectorStream:
    if "obs" in file and "var" in file:
        return _read_anndata(source["label"], file, options)
    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)
    arrays = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset) and item.shape}
    return _read_arrays(source, arrays, options)


def read_model(label: str, where: dict[str, str]) -> VectorStream:
    """Return the vectors of one of our models, without those that were never trained and so mean nothing."""
    files = ModelFiles(Path(where["data"]), Path(where["folder"]), Path(where["root"]), where["reader"])
    data, stored = open_vectors(files)
    entities = data.in_source_order(range(data.num_entities))
    entities = entities[~np.isin(entities, stored.untrained)]
    table = data.describe(entities)
    labels = {name: table[name].combine_chunks().cast(pa.large_string()) for name in table.column_names}
    blocks = _blocks((len(entities), stored.dim), lambda rows: stored.vectors(entities[rows]), labels)
    stream = VectorStream(label, "a model's vectors", blocks, "row", "name", column_types=data.manifest["label_types"])
    if len(stored.untrained):
        example = data.names[stored.untrained[0]].as_py()
        which = f"{len(stored.untrained):,} of the {data.num_entities:,} entities, such as {example!r}"
        stream.warnings = [f"Left out {which}. They have no training edge, so their vectors mean nothing."]
    return stream


def _read_anndata(label: str, file: h5py.File, options: VectorOptions) -> VectorStream:
    extras.require("cells", "Reading AnnData", but="harmonypy")
    from anndata.io import read_elem

    obsm = file.get("obsm", {})
    if isinstance(obsm, h5py.Dataset):
        raise InputError(f"{label} is in an early form of AnnData. Give anndata.read_h5ad(path).")
    shapes = {name: item.shape for name, item in obsm.items() if isinstance(item, h5py.Dataset)}
    key = choose_key(f"The obsm of {label}", options["key"], shapes)
    array = obsm[key]
    check_shape(f"obsm[{key!r}]", array.shape, array.dtype.kind)
    obs = read_elem(file["obs"])
    labels = {
        name: pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
        for name, column in [("", obs.index.to_series()), *obs.items()]
    }
    blocks = _blocks(array.shape, array.__getitem__, labels)
    return VectorStream(label, f"obsm[{key!r}]", blocks, name_column="", column_types=types_of_frame(obs))


def _read_arrays(source: Source, arrays: Mapping[str, Any], options: VectorOptions) -> VectorStream:
    """Return one matrix. Arrays with a value for each row are its labels, and the first of distinct texts its names."""
    label = source["label"]
    key = choose_key(label, options["key"], {name: array.shape for name, array in arrays.items()})
    matrix = arrays[key]
    check_shape(f"{key!r} in {label}", matrix.shape, matrix.dtype.kind)
    labels, distinct_texts = {}, []
    for name, array in arrays.items():
        if array.shape == matrix.shape[:1]:
            column = name if name == options["names"] else EXPORTED_NAMES.get(name, name)
            labels[column] = array_as_text(source, name, array[:])
            if array.dtype.kind in "OSU" and len(labels[column].unique()) == len(array):
                distinct_texts.append(column)
    name_column = "name" if "name" in labels else next(iter(distinct_texts), None)
    blocks = _blocks(matrix.shape, matrix.__getitem__, labels)
    return VectorStream(label, f"the array {key!r}", blocks, name_column=name_column)


def _blocks(
    shape: tuple[int, ...], read: Callable[[slice], np.ndarray], labels: dict[str, pa.Array]
) -> Iterator[VectorBlock]:
    for rows in row_slices(*shape):
        labels_of_rows = {name: column[rows] for name, column in labels.items()}
        yield VectorBlock(read(rows), range(rows.start, rows.stop), rows.stop / shape[0], labels_of_rows)
