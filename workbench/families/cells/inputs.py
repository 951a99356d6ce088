"""Turn what a user gives as a count matrix into files for the worker. The kernel writes no HDF5."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench.errors import InputError, suggest
from workbench.families.cells import matrix_files
from workbench.io import sources, staging
from workbench.io.options import SideTable, TableOptions
from workbench.io.questions import Offer, Question, literal
from workbench.io.source import Source
from workbench.loaded import is_instance
from workbench.store.files import Json, user_path

ENDINGS = re.compile(
    r"(?<=.)(\.(h5ad|h5mu|h5|loom|mtx|csv|tsv|txt|parquet|gz|bz2|xz|zst|zip)|.ReadsPerGene\.out\.tab)+$"
)
FEATURE_TYPE_COLUMN = r"(?i)^(feature.?types?|modality)$"
STRANDS = ("unstranded", "forward", "reverse")  # the columns of STAR's ReadsPerGene.out.tab, as layer= names them
MODALITY_ROLE = "modality {}: "  # starts the roles of the files of a MuData's modality

Gathered = tuple[dict[str, Source], Json]  # the files by role, and options for the worker


def gather(source: Any, metadata: Any, options: Json, table_options: TableOptions, inputs: Path) -> Gathered:
    """Return the files, and the options with what the source adds to them, such as the data's name."""
    inputs.mkdir(exist_ok=True)
    if isinstance(source, Mapping | list | tuple):
        files, added = _gather_study(source, metadata, options["layer"], table_options, inputs)
        metadata = None if isinstance(metadata, Mapping | list | tuple) else metadata
    elif isinstance(options["layer"], str | None):
        files, added = _gather_source(source, options["layer"], table_options, inputs)
    else:
        raise InputError(f"layer={options['layer']!r} must be one name, since there is one source.")
    if metadata is not None:
        files["metadata"] = sources.gather_one(metadata, "metadata", inputs)
        if "encoding" in table_options:
            files["metadata"]["options"].setdefault("encoding", table_options["encoding"])
    return files, options | added


def _gather_study(given: Any, metadata: Any, layer: Any, table_options: TableOptions, inputs: Path) -> Gathered:
    """Gather each source of a list or dict. The roles of its files start with its number and a slash."""
    parts = list(given.values() if isinstance(given, Mapping) else given)
    keys = list(map(str, given)) if isinstance(given, Mapping) else _keys_for(parts)
    if not parts or len(set(keys)) < len(keys) or any(isinstance(part, Mapping | list | tuple) for part in parts):
        raise InputError("A study is a list or dict of paths, AnnData objects or DataFrames, with a key for each.")
    tables = _by_key(metadata if isinstance(metadata, Mapping | list | tuple) else None, "metadata", keys)
    layers = _by_key(layer, "layer", keys)
    files: dict[str, Source] = {}
    by_source = []
    for number, (key, part) in enumerate(zip(keys, parts, strict=True)):
        try:
            its_files, added = gather(part, tables[key], {"layer": layers[key]}, table_options, inputs / str(number))
        except InputError as error:
            raise in_source(key, error, {"layer": layers}) from None
        files |= {f"{number}/{role}": file for role, file in its_files.items()}
        by_source.append(added | {"key": key})
    name = " and ".join(keys) if len(keys) <= 2 and not keys[0].isdigit() else f"{len(keys)} sources"
    return files, {"layer": layers, "sources": by_source, "name": name}


def in_source(key: str, error: InputError, given: dict[str, Json]) -> InputError:
    """Return an error of one source as an error of its study.

    `given` has the arguments that take a value for each source, by key. An offer changes only this source's value.
    """
    if not isinstance(error, Question):
        return InputError(f"In the source {key!r}: {error}")
    offers = []
    for offer in error.offers:
        arguments = dict(offer.arguments)
        for name, value in offer.arguments.items():
            if name in given and value not in STRANDS:  # all files of a study come from one protocol
                arguments[name] = {other: kept for other, kept in given[name].items() if kept} | {key: value}
        offers.append(Offer(offer.meaning, arguments))
    return Question(f"In the source {key!r}: {error.problem}", offers, error.rows)


def _keys_for(parts: list[Any]) -> list[str]:
    """Return the names of the files, or of the nearest folders that differ; else numbers from 0, as anndata does."""
    if all(isinstance(part, str | os.PathLike) for part in parts):
        for names in zip(*(reversed(user_path(part).parts) for part in parts), strict=False):
            stems = [ENDINGS.sub("", name) for name in names]
            if len(set(stems)) == len(parts):
                return stems
    return list(map(str, range(len(parts))))


def _by_key(given: Any, argument: str, keys: list[str]) -> Json:
    """Return each source's value of an argument that is a dict, a list, or one value for all."""
    if isinstance(given, Mapping):
        values = {str(key): value for key, value in given.items()}
        if unknown := [key for key in values if key not in keys]:
            raise InputError(f"{argument}= has the key {unknown[0]!r}, and no source has. {suggest(unknown[0], keys)}")
        return dict.fromkeys(keys) | values
    if not isinstance(given, list | tuple):
        return dict.fromkeys(keys, given)
    if len(given) != len(keys):
        raise InputError(f"{argument}= lists {len(given)}, for {len(keys)} sources. Give one for each, or None.")
    return dict(zip(keys, given, strict=True))


def other_layers(label: str, layer: str | None, layers: list[str | None]) -> list[str]:
    """Return the layers besides the chosen one, which must be among them. None stands for X."""
    others = [name for name in layers if name and name != layer]
    if layer not in layers:
        lacking = f"layer {layer!r}" if layer else "X, so pass layer="
        raise InputError(f"{label} has no {lacking}. {suggest(layer, others)}")
    return others


def layers_by_modality(label: str, layer: str | None, layers: dict[str, list[str]]) -> dict[str, str | None]:
    """Return the layer to read of each modality of a MuData: the chosen one where it has that, and otherwise X."""
    other_layers(label, layer, [None, *dict.fromkeys(name for names in layers.values() for name in names)])
    return {key: layer if layer in names else None for key, names in layers.items()}


def _gather_source(source: Any, layer: str | None, table_options: TableOptions, inputs: Path) -> Gathered:
    if is_instance(source, "mudata", "MuData"):
        return _gather_mudata(source, layer, inputs)
    if is_instance(source, "anndata", "AnnData"):
        return _gather_anndata(source, layer, inputs)
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        if sources.is_zarr(path):
            raise InputError(f"{path} is a Zarr store. Pass anndata.read_zarr({literal(str(path))}) in its place.")
        if matrix_files.is_matrix(path) or (path.is_dir() and not sources.shards_in(path)):
            return _gather_matrix(path, layer, table_options)
    elif not staging.is_table(source) and not isinstance(source, SideTable):
        raise InputError(f"read_cells takes a path, an AnnData, a MuData or a table, and got {type(source).__name__}.")
    file = sources.gather_one(source, "source", inputs, table_options)
    return {"matrix": file}, {"name": sources.name_of(file)}


def _gather_matrix(matrix: Path, layer: str | None, table_options: TableOptions) -> Gathered:
    """Gather a sparse matrix with its lists. In a folder, `layer` may be the path of one of several matrices."""
    if layer and matrix_files.is_matrix(matrix / layer):
        matrix, layer = matrix / layer, None
    elif matrix.is_dir():
        matrix = matrix_files.matrix_in(matrix)
    folder = matrix.parent
    paths = {"matrix": matrix, **matrix_files.lists_of(matrix)}
    symbols = folder.parent / "gene_id_to_name.tsv"  # as simpleaf writes it for alevin-fry
    if "quants_mat" in matrix.name and symbols.is_file():
        paths["symbols"] = symbols
    files = {role: sources.describe(path, path.name, table_options) for role, path in paths.items()}
    return files, {"name": folder.parent.name if "_bc_matri" in folder.name else folder.name, "layer": layer}


def _gather_mudata(data: Any, layer: str | None, inputs: Path) -> Gathered:
    """Gather each modality as an AnnData. The table of all cells stands for the whole, as its matrix would."""
    label = "the MuData"
    names = {key: [*part.layers, *["raw"] * (part.raw is not None)] for key, part in data.mod.items()}
    files = {"matrix": sources.stage(data.obs.rename_axis(None), inputs / "obs.arrow", label, with_index=True)}
    parts = []
    for number, (key, its_layer) in enumerate(layers_by_modality(label, layer, names).items()):
        (folder := inputs / f"modality-{number}").mkdir()
        its_files, added = _gather_anndata(data.mod[key], its_layer, folder, may_stay_in_file=False)
        files |= {MODALITY_ROLE.format(number) + role: file for role, file in its_files.items()}
        parts.append(added | {"key": key, "layer": its_layer})
    return files, {"name": "MuData", "parts": parts}


def _gather_anndata(data: Any, layer: str | None, inputs: Path, may_stay_in_file: bool = True) -> Gathered:
    """Copy only the chosen matrix, `obs`, and the features' names and types. A backed matrix stays in its file."""
    label = "the AnnData"
    layers: list[str | None] = [None] if data.isbacked or data.X is not None else []
    if data.raw is not None:
        layers.append("raw")
    elsewhere = other_layers(label, layer, [*layers, *data.layers])
    is_layer = layer is not None and layer in data.layers
    owner = data.raw if layer and not is_layer else data
    if may_stay_in_file and data.isbacked and not data.is_view and not is_layer:
        matrix = sources.describe(Path(data.filename).resolve(), label)
    else:
        values = data.layers[layer] if is_layer else owner.X
        values = values.to_memory() if hasattr(values, "to_memory") else values
        values = values.compute() if hasattr(values, "compute") else values  # a Dask array
        matrix = {**sources.gather_matrix(values, "source", inputs, {}), "label": label}
    files = {"matrix": matrix}
    for role, table in (("obs", data.obs), ("var", owner.var.filter(regex=FEATURE_TYPE_COLUMN))):
        files[role] = sources.stage(table.rename_axis(None), inputs / f"{role}.arrow", role, with_index=True)
    return files, {"name": "AnnData", "elsewhere": elsewhere}
