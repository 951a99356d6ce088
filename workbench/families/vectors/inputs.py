"""Turn what a user gives as vectors, names and metadata into files and options for the worker."""

import os
from collections.abc import Iterable, KeysView, Mapping, Set
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any

from workbench.data.calls import Files
from workbench.errors import InputError
from workbench.families.vectors.arrays import choose_key, stage_array
from workbench.families.vectors.calls import VectorOptions
from workbench.io import sources, staging
from workbench.io.options import TableOptions
from workbench.io.source import Source
from workbench.models.loader import open_model
from workbench.models.model import MANIFEST, Model
from workbench.store.checksums import checked
from workbench.store.files import user_path

PROJECTOR = TableOptions(header=False, delimiter="\t", comment="", quotes=False)


def gather(
    source: Any, names: Any, metadata: Any, key: Any, table_options: TableOptions, inputs: Path
) -> tuple[Files, VectorOptions]:
    """Return the files by role, and the options. What is in memory is written into `inputs`."""
    inputs.mkdir(exist_ok=True)
    options = VectorOptions(name="", names=None, key=_plain_key(key))
    files = _gather_source(source, options, inputs)
    options["name"] = options["name"] or sources.name_of(files["vectors"])
    files["vectors"]["options"] |= table_options
    if isinstance(names, os.PathLike) or _is_file(names):
        files["names"] = sources.gather_one(names, "names", inputs, {})
    elif isinstance(names, str | Integral) and names is not True:
        options["names"] = names if names is False else _plain_key(names)
    elif names is not None:
        files["names"] = _stage_names(names, inputs / "names.arrow")
    if metadata is not None:
        files["metadata"] = sources.gather_one(metadata, "metadata", inputs)
    if "encoding" in table_options:
        for file in files.values():
            file["options"].setdefault("encoding", table_options["encoding"])
    return {role: [file] for role, file in files.items()}, options


def _is_file(given: Any) -> bool:
    """Path's own methods would raise for a text that is too long to be a path."""
    return isinstance(given, str | os.PathLike) and os.path.isfile(os.path.expanduser(given))  # noqa: PTH111, PTH113


def _plain_key(key: Any) -> Any:
    """Return a column's name or position, or a list of them, in Python's own types."""
    if key is None or isinstance(key, str):
        return key
    if isinstance(key, Iterable):
        return [int(one) if isinstance(one, Integral) else str(one) for one in key]
    return int(key) if isinstance(key, Integral) else str(key)


def _gather_source(source: Any, options: VectorOptions, inputs: Path) -> dict[str, Source]:
    """Return the file of the vectors, and that of their rows if there is one. Add to `options` what they need."""
    if isinstance(source, Model):
        return _gather_model(source, options)
    is_path = isinstance(source, str | os.PathLike)
    if is_path and user_path(source).is_dir() and not sources.shards_in(user_path(source)):
        return _gather_folder(user_path(source), options)
    is_list_of_files = isinstance(source, list | tuple) and bool(source) and _is_file(source[0])
    if is_path or is_list_of_files or staging.is_dataset_dict(source):
        return {"vectors": sources.gather_one(source, "source", inputs, {})}
    if hasattr(source, "obsm") and not staging.is_table(source):  # an AnnData
        key = choose_key("The AnnData's obsm", options["key"], {name: one.shape for name, one in source.obsm.items()})
        options["name"], options["key"] = key, None
        vectors = stage_array(source.obsm[key], inputs, "array", f"obsm[{key!r}]")
        return {"vectors": vectors, "rows": sources.stage(source.obs, inputs / "obs.arrow", "obs", with_index=True)}
    if hasattr(source, "to_frame") and len(source.shape) == 1:  # a Series of vectors
        source = source.to_frame("vector")
    if staging.is_table(source):
        return {"vectors": sources.stage(source, inputs / "vectors.arrow", f"the {type(source).__name__}")}
    words = getattr(source, "wv", source)
    if hasattr(words, "index_to_key"):  # gensim's model, or its vectors
        return _stage_named(words.vectors, words.index_to_key, "KeyedVectors", inputs)
    if isinstance(source, Mapping):
        return _stage_named(list(source.values()), source.keys(), "dict", inputs)
    return {"vectors": stage_array(source, inputs, "array", "the array")}


def _gather_folder(folder: Path, options: VectorOptions) -> dict[str, Source]:
    """Return the files of TensorBoard's projector, as our export and PyTorch name them; or else of a model."""
    found = [folder / name for name in ("vectors.tsv", "tensors.tsv") if (folder / name).is_file()]
    if not found:
        return _gather_model(open_model(folder), options)
    options["name"], options["key"] = folder.name, options["key"] or ""  # all columns start so
    paths = {"vectors": found[0], "rows": folder / "metadata.tsv"}
    return {role: sources.describe(path, path.name, PROJECTOR.copy()) for role, path in paths.items() if path.is_file()}


def _gather_model(model: Model, options: VectorOptions) -> dict[str, Source]:
    """Return a record of the model's vectors, whose digest also covers its settings, entities, labels and images."""
    stored, data = model._with_labels(model._vectors), model.data._folder
    options["name"] = model._name
    options["model"] = {field: str(value) for field, value in asdict(stored).items()}
    options["model"]["labels_stamp"] = str(model._labels.stamp())
    paths = [stored.folder / "vectors.npy", model._files.folder / MANIFEST, data.entities_file]
    paths += [data.images_file] if data.manifest["images"] else []
    files = [sources.describe(checked(path), f"the model {model._name!r}") for path in paths]
    return {"vectors": {**files[0], "digest": "".join(file["digest"] for file in files)}}


def _stage_named(vectors: Any, names: Iterable[Any], form: str, inputs: Path) -> dict[str, Source]:
    staged = stage_array(vectors, inputs, form, f"the {form}")
    return {"vectors": staged, "rows": _stage_names(names, inputs / "rows.arrow")}


def _stage_names(names: Any, path: Path) -> Source:
    import pandas as pd

    if isinstance(names, Mapping | Set) and not isinstance(names, KeysView):
        raise InputError(f"names= cannot be a {type(names).__name__}. Give a list, in the order of the rows.")
    if not isinstance(names, Iterable) or getattr(names, "ndim", 1) != 1:
        raise InputError("names= must be a list with a name for each row, a file of them, or a column's name.")
    listed = pd.Series(names.tolist() if hasattr(names, "tolist") else list(names), dtype=object)
    return sources.stage(listed.to_frame("name"), path, "the list of names")
