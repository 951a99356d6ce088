"""Vectors that are stored as an array: .npy, .npz, HDF5, AnnData, or one of our models."""

import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa

from workbench import extras
from workbench.errors import InputError
from workbench.families.vectors.array_choice import choose_key
from workbench.families.vectors.calls import VectorOptions
from workbench.families.vectors.temporary_files import NUMBERS_AT_ONCE, check_shape
from workbench.families.vectors.worker.source import Rows, Source
from workbench.io.column_types import types_of_frame
from workbench.io.worker.decompression import check_expansion
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.files import Json

OUR_TITLES = {"names": "name", "types": "type"}  # in our HDF5 export


def read_npy(path: Path, label: str) -> Source:
    array = _mapped(path, label)
    check_shape(label, array.shape, array.dtype.kind)
    # The file is mapped anew for each block, so that the pages already read do not count as memory in use.
    return Source(label, "an array", _blocks(array.shape, lambda rows: np.array(_mapped(path, label)[rows]), {}))


def read_npz(path: Path, label: str, options: VectorOptions, scratch: Path) -> Source:
    try:
        with zipfile.ZipFile(path) as archive:
            check_expansion(label, path.stat().st_size, sum(member.file_size for member in archive.infolist()))
            paths = {name[:-4]: Path(archive.extract(name, scratch / "npz")) for name in archive.namelist()}
    except zipfile.BadZipFile as error:
        raise InputError(f"{label} is not a whole .npz file ({error}). Copy or write it again.") from None
    if {"indptr", "format"} <= set(paths):
        raise InputError(f"{label} holds a sparse matrix. Give scipy.sparse.load_npz(path).")
    arrays = {name: _mapped(own, f"{name!r} in {label}") for name, own in paths.items()}
    key = choose_key(label, options["key"], {name: array.shape for name, array in arrays.items()})
    check_shape(f"{key!r} in {label}", arrays[key].shape, arrays[key].dtype.kind)
    return _among(label, arrays, key, lambda rows: np.array(_mapped(paths[key], label)[rows]), options)


def read_hdf5(path: Path, label: str, options: VectorOptions) -> Source:
    arrays: dict[str, h5py.Dataset] = {}
    try:
        file = h5py.File(path, "r", locking=False)
        file.visititems(lambda name, item: arrays.update({name: item} if isinstance(item, h5py.Dataset) else {}))
    except OSError as error:
        raise InputError(f"{label} is not a whole HDF5 file ({error}). Copy or write it again.") from None
    if "obs" in file and "var" in file:
        return _read_anndata(file, label, options)
    key = choose_key(label, options["key"], {name: array.shape or () for name, array in arrays.items()})
    check_shape(f"{key!r} in {label}", arrays[key].shape, arrays[key].dtype.kind)
    return _among(label, arrays, key, arrays[key].__getitem__, options)


def read_model(file: Json) -> Source:
    where = file["model"]
    data, stored = open_vectors(
        ModelFiles(Path(where["data"]), Path(where["folder"]), Path(where["root"]), where["reader"])
    )
    order = data.in_source_order(range(data.num_entities))
    table = data.describe(order)
    text = {title: table[title].combine_chunks().cast(pa.large_string()) for title in table.column_names}
    blocks = _blocks((len(order), stored.dim), lambda rows: stored.vectors(order[rows]), text)
    types = data.manifest["label_types"]
    return Source(file["label"], "a model's vectors", blocks, name_column="name", column_types=types)


def _read_anndata(file: h5py.File, label: str, options: VectorOptions) -> Source:
    extras.require("cells", "Reading AnnData", but="harmonypy")
    from anndata.io import read_elem

    obsm = file.get("obsm", {})
    if isinstance(obsm, h5py.Dataset):
        raise InputError(f"{label} is in an early form of AnnData. Give anndata.read_h5ad(path).")
    shapes = {name: item.shape for name, item in obsm.items() if isinstance(item, h5py.Dataset)}
    array = obsm[key := choose_key(f"The obsm of {label}", options["key"], shapes)]
    check_shape(f"obsm[{key!r}]", array.shape, array.dtype.kind)
    obs = read_elem(file["obs"])
    columns = {"": obs.index.to_series(), **dict(obs.items())}
    as_text = {title: column.astype(object).map(str, na_action="ignore") for title, column in columns.items()}
    text = {title: pa.array(column, pa.string(), from_pandas=True) for title, column in as_text.items()}
    blocks = _blocks(array.shape, array.__getitem__, text)
    return Source(label, f"obsm[{key!r}]", blocks, name_column="", has_key=True, column_types=types_of_frame(obs))


def _among(
    label: str, arrays: Mapping[str, Any], key: str, read: Callable[[slice], np.ndarray], options: VectorOptions
) -> Source:
    """Lists that are as long as the vectors are their metadata, and the first of distinct texts has their names."""
    beside = {name: array for name, array in arrays.items() if array.shape == arrays[key].shape[:1]}
    text, worded = {}, []
    for name, array in beside.items():
        title = name if name == options["names"] else OUR_TITLES.get(name, name)
        try:
            cells = [c.decode(options["encoding"] or "utf-8") if isinstance(c, bytes) else str(c) for c in array[:]]
        except UnicodeError:
            raise InputError(f"{name!r} in {label} is not UTF-8 text. Pass its encoding=.") from None
        text[title] = pa.array(cells, pa.large_string())
        worded += [title] * (array.dtype.kind in "OSU" and len(set(cells)) == len(cells))
    names = "name" if "name" in text else next(iter(worded), None)
    blocks = _blocks(arrays[key].shape, read, text)
    return Source(label, f"the array {key!r}", blocks, name_column=names, has_key=True)


def _blocks(shape: tuple[int, ...], read: Callable[[slice], np.ndarray], text: dict[str, pa.Array]) -> Iterator[Rows]:
    for start in range(0, shape[0], step := max(1, NUMBERS_AT_ONCE // shape[1])):
        rows = slice(start, stop := min(shape[0], start + step))
        yield Rows(read(rows), range(start, stop), stop / shape[0], {title: own[rows] for title, own in text.items()})


def _mapped(path: Path, label: str) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        if "Python objects" in str(error):
            raise InputError(
                f"{label} holds pickled objects, which can run code. If you trust it, load it with "
                "numpy.load(path, allow_pickle=True), and give the vectors and their names=."
            ) from None
        raise InputError(f"{label} is not a whole .npy file ({error}). Copy or write it again.") from None
