"""Turn what a user gives as a count matrix into files for the worker. The kernel writes no HDF5."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.errors import InputError, suggest
from workbench.families.cells import matrix_files
from workbench.io import sources
from workbench.store.files import Json, user_path

ENDINGS = re.compile(r"(?<=.)(\.(h5ad|h5|loom|mtx|csv|tsv|txt|parquet|gz|bz2|xz|zst|zip))+$")


def gather(source: Any, metadata: Any, options: Json, inputs: Path) -> tuple[dict[str, Json], Json]:
    """The files by role, and the options with what the source adds to them."""
    options = {**options, "encoding": sources.checked_encoding(options["encoding"])}
    if isinstance(source, Mapping | list | tuple):
        return _gather_study(source, metadata, options, inputs)
    if not isinstance(options["layer"], str | None):
        raise InputError(f"layer={options['layer']!r} must be one name, since there is one source.")
    files, found = _gather_source(source, options["layer"], inputs)
    if metadata is not None:
        files["metadata"] = sources.gather_one(metadata, "metadata", inputs)
    return files, options | found


def _gather_study(given: Any, metadata: Any, options: Json, inputs: Path) -> tuple[dict[str, Json], Json]:
    """The roles of each source's files start with its number and a slash."""
    parts = list(given.values() if isinstance(given, Mapping) else given)
    keys = list(map(str, given)) if isinstance(given, Mapping) else _keys_for(parts)
    if not parts or len(set(keys)) < len(keys) or any(isinstance(part, Mapping | list | tuple) for part in parts):
        raise InputError("A study is a list or dict of paths, AnnData objects or DataFrames, with a key for each.")
    inputs.mkdir(exist_ok=True)
    files: dict[str, Json] = {}
    own_options, has_several = [], isinstance(metadata, Mapping | list | tuple)
    tables = _for_each(metadata if has_several else None, "metadata", keys)
    for number, (key, layer) in enumerate(zip(keys, _for_each(options["layer"], "layer", keys), strict=True)):
        try:
            own, found = gather(parts[number], tables[number], options | {"layer": layer}, inputs / str(number))
        except InputError as error:
            raise in_source(key, error) from None
        files |= {f"{number}/{role}": file for role, file in own.items()}
        own_options.append({"key": key, "layer": found["layer"], "elsewhere": found.get("elsewhere")})
    if metadata is not None and not has_several:
        files["metadata"] = sources.gather_one(metadata, "metadata", inputs)
    name = " and ".join(keys) if len(keys) <= 2 and not keys[0].isdigit() else f"{len(keys)} sources"
    return files, options | {"layer": None, "sources": own_options, "name": name}


def in_source(key: str, error: InputError) -> InputError:
    """A layer for all sources would not do as a remedy."""
    text = re.sub(r"""layer=('[^']*'|"[^"]*")(?! does)""", lambda found: f"layer={{{key!r}: {found[1]}}}", str(error))
    return InputError(f"In the source {key!r}: {text}")


def _keys_for(parts: list[Any]) -> list[str]:
    """The names of files or of the nearest folders that differ; else numbers from 0, as anndata gives them."""
    if all(isinstance(part, str | os.PathLike) for part in parts):
        for names in zip(*(reversed(user_path(part).parts) for part in parts), strict=False):
            if len(set(stems := [ENDINGS.sub("", name) for name in names])) == len(parts):
                return stems
    return list(map(str, range(len(parts))))


def _for_each(given: Any, argument: str, keys: list[str]) -> list[Any]:
    if isinstance(given, Mapping):
        by_key = {str(key): value for key, value in given.items()}
        for key in (key for key in by_key if key not in keys):
            raise InputError(f"{argument}= has the key {key!r}, and no source has. {suggest(key, keys)}")
        return list(map(by_key.get, keys))
    if isinstance(given, list | tuple) and len(given) != len(keys):
        raise InputError(f"{argument}= lists {len(given)}, for {len(keys)} sources. Give one for each, or None.")
    return list(given) if isinstance(given, list | tuple) else [given] * len(keys)


def check_layer(label: str, layer: str | None, layers: list[str | None]) -> list[str]:
    """The other layers. None stands for X."""
    others = [name for name in layers if name and name != layer]
    if layer not in layers:
        lacking = f"layer {layer!r}" if layer else "X, so pass layer="
        raise InputError(f"{label} has no {lacking}. {suggest(layer, others)}")
    return others


def _gather_source(source: Any, layer: str | None, inputs: Path) -> tuple[dict[str, Json], Json]:
    if (anndata := sys.modules.get("anndata")) and isinstance(source, anndata.AnnData):
        return _gather_anndata(source, layer, inputs)
    if isinstance(source, str | os.PathLike):
        if (path := user_path(source)).is_dir():
            return _gather_matrix(*matrix_files.matrix_in(path, layer))
        if matrix_files.is_matrix(path):
            return _gather_matrix(path, layer)
    elif not hasattr(source, "columns"):
        raise InputError(f"read_cells takes a path, an AnnData or a DataFrame, and got {type(source).__name__}.")
    elif hasattr(source, "rename_axis") and source.index.dtype.kind in "iu" and source.index.name is None:
        is_default = (source.index == range(len(source))).all()
        source = source if is_default or "index" in source else source.rename_axis("index")  # as with Entrez ids
    file = sources.gather_one(source, "source", inputs)
    return {"matrix": file}, {"name": sources.name_of(file)}


def _gather_matrix(matrix: Path, layer: str | None) -> tuple[dict[str, Json], Json]:
    paths, folder = (
        {"matrix": matrix, **matrix_files.lists_of(matrix), **matrix_files.symbols_of(matrix)},
        matrix.parent,
    )
    name = folder.parent.name if "_bc_matri" in folder.name else folder.name
    return {role: sources.describe(path, path.name) for role, path in paths.items()}, {"name": name, "layer": layer}


def _gather_anndata(data: Any, layer: str | None, inputs: Path) -> tuple[dict[str, Json], Json]:
    """Only the chosen matrix and the names are copied. A backed matrix stays in its file."""
    import numpy as np

    from workbench.io.column_types import types_of_frame

    label = "the AnnData"
    layers = [*[None] * (data.isbacked or data.X is not None), *["raw"] * (data.raw is not None), *data.layers]
    elsewhere = check_layer(label, layer, layers)
    is_layer = layer is not None and layer in data.layers
    owner = data.raw if layer and not is_layer else data
    if data.isbacked and not data.is_view and not is_layer:
        matrix = sources.describe(Path(data.filename).resolve(), label)
    else:
        values = data.layers[layer] if is_layer else owner.X
        values = values.to_memory() if hasattr(values, "to_memory") else values
        values = values.compute() if hasattr(values, "compute") else values  # a Dask array
        matrix = sources.gather_matrix(values if hasattr(values, "tocsr") else np.asarray(values), "source", inputs)
    tables = {"obs": data.obs, "var": owner.var.filter(["feature_types"])}
    files = {role: sources.gather_one(_as_text(table), role, inputs) for role, table in tables.items()}
    files["obs"]["column_types"] = types_of_frame(data.obs)
    return {"matrix": {**matrix, "label": label}, **files}, {"name": "AnnData", "elsewhere": elsewhere}


def _as_text(table: Any) -> Any:
    """With the names as its first column."""
    import pandas as pd

    text = table.reset_index(drop=True).astype(object).map(str, na_action="ignore").astype(object)
    return pd.concat([pd.Series(list(map(str, table.index)), name="", dtype=object), text], axis=1)
