"""Turn what a user gives as vectors, names and metadata into files for the worker, a block at a time."""

import os
import sys
from collections.abc import Iterable, Mapping, Set
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any

from workbench.data.calls import Files
from workbench.errors import InputError
from workbench.families.vectors import temporary_files
from workbench.families.vectors.array_choice import choose_key
from workbench.families.vectors.calls import VectorOptions
from workbench.io import sources
from workbench.models.loader import open_model
from workbench.models.model import MANIFEST, Model
from workbench.store.checksums import checked
from workbench.store.files import Json, user_path


def gather(
    source: Any, names: Any, metadata: Any, key: Any, encoding: str | None, inputs: Path
) -> tuple[Files, VectorOptions]:
    inputs.mkdir(exist_ok=True)
    encoding, key = sources.checked_encoding(encoding), _plain_key(key)
    files = _gather_source(source, key, inputs)
    name, column = files["vectors"].get("name") or sources.name_of(files["vectors"]), None
    if isinstance(names, os.PathLike) or (isinstance(names, str) and os.path.isfile(os.path.expanduser(names))):  # noqa: PTH111, PTH113
        files["names"] = sources.gather_one(names, "names", inputs)
    elif isinstance(names, str | Integral) and names is not True:
        column = names if isinstance(names, str | bool) else int(names)
    elif names is not None:
        if isinstance(names, Mapping | Set) and not isinstance(names, type({}.keys())):
            raise InputError(f"names= cannot be a {type(names).__name__}. Give a list, in the order of the rows.")
        if not isinstance(names, Iterable) or getattr(names, "ndim", 1) != 1:
            raise InputError("names= must be a list with a name for each row, a file of them, or a column's title.")
        files["names"] = temporary_files.write_names(names, inputs / "names.parquet")
    if metadata is not None:
        files["metadata"] = sources.gather_one(metadata, "metadata", inputs)
    options = VectorOptions(name=name, names=column, key=key, encoding=encoding)
    return {role: [file] for role, file in files.items()}, options


def _plain_key(key: Any) -> Any:
    if key is None or isinstance(key, str):
        return key
    if isinstance(key, Iterable):
        return [int(one) if isinstance(one, Integral) else str(one) for one in key]
    return int(key) if isinstance(key, Integral) else str(key)


def _gather_source(source: Any, key: Any, inputs: Path) -> dict[str, Json]:
    if isinstance(source, str | os.PathLike):
        if (folder := user_path(source)).is_dir():
            return _gather_projector(folder) or _gather_model(open_model(folder))
        return {"vectors": sources.gather_one(source, "source", inputs)}
    if isinstance(source, Model):
        return _gather_model(source)
    if (anndata := sys.modules.get("anndata")) and isinstance(source, anndata.AnnData):
        key = choose_key("The AnnData's obsm", key, {name: array.shape for name, array in source.obsm.items()})
        vectors = temporary_files.write_array(source.obsm[key], inputs, f"obsm[{key!r}]")
        rows = temporary_files.write_frame(source.obs, inputs / "obs.parquet", "obs", with_index=True)
        return {"vectors": {**vectors, "name": key, "has_key": True}, "rows": rows}
    if (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame | pandas.Series):
        frame = source.to_frame("vector") if source.ndim == 1 else source
        return {"vectors": temporary_files.write_frame(frame, inputs / "vectors.parquet", "the DataFrame")}
    if hasattr(words := getattr(source, "wv", source), "index_to_key"):  # gensim's model, or its vectors
        return _with_names(words.vectors, words.index_to_key, "KeyedVectors", inputs)
    if isinstance(source, Mapping):
        for title, value in source.items():
            if getattr(value, "ndim", 1) == 2 and min(value.shape) > 1:
                raise InputError(
                    f"The dict must have one vector for each name, and {title!r} has {len(value):,}. "
                    "Give that entry alone, with names= if you have them."
                )
        return _with_names(list(source.values()), source, "dict", inputs)
    return {"vectors": temporary_files.write_array(source, inputs, "the array")}


def _with_names(vectors: Any, names: Iterable[Any], form: str, inputs: Path) -> dict[str, Json]:
    file = temporary_files.write_array(vectors, inputs, f"the {form}")
    return {"vectors": {**file, "form": form}, "rows": temporary_files.write_names(names, inputs / "rows.parquet")}


def _gather_projector(folder: Path) -> dict[str, Json]:
    """The files of TensorBoard's projector, as our export and PyTorch's `add_embedding` name them."""
    found = [path for name in ("vectors.tsv", "tensors.tsv") if (path := folder / name).is_file()]
    if not found:
        return {}
    files = {"vectors": {**sources.describe(found[0], found[0].name), "name": folder.name, "is_projector": True}}
    if (rows := folder / "metadata.tsv").is_file():
        files["rows"] = {**sources.describe(rows, rows.name), "is_projector": True}
    return files


def _gather_model(model: Model) -> dict[str, Json]:
    stored = model._vectors
    parts = model._files.folder / MANIFEST, stored.folder / "vectors.npy", model.data._folder.entities_file
    described = [sources.describe(checked(path), f"the model {model._name!r}") for path in parts]
    where = {field: str(value) for field, value in asdict(stored).items()}
    digest = "".join(file["digest"] for file in described)
    return {"vectors": {**described[1], "digest": digest, "name": model._name, "model": where}}
