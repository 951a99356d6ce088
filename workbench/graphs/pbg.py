"""Find the files of a graph that PyTorch-BigGraph (PBG) imported."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from workbench.data.calls import Files
from workbench.data.importing import Import
from workbench.data.layout import SPLITS
from workbench.errors import InputError, SpecError
from workbench.graphs import calls
from workbench.graphs.calls import PbgOptions
from workbench.graphs.graph import Graph
from workbench.graphs.in_memory import checked_types
from workbench.io import sources
from workbench.io.options import checked_options
from workbench.jobs.tasks import task
from workbench.store.files import Json, PathLike, read_json, user_path
from workbench.store.user_files import note_input
from workbench.units import parse_memory

Folders = PathLike | Sequence[PathLike] | None
CONFIG_PLACES = ("config.json", "model/config.json")


def read_pbg(
    folder: PathLike | None = None,
    *,
    entities: PathLike | None = None,
    train: Folders = None,
    valid: Folders = None,
    test: Folders = None,
    config: Mapping[str, Any] | PathLike | None = None,
    types: Mapping[str, tuple[str, str]] | None = None,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Graph:
    """Import a graph from PBG's files, keeping its partitions.

    folder: holds `entities/` and `edges/`, the latter with bucket files or with train, valid and test folders.
    entities, train, valid, test: those folders, where they lie elsewhere.
    config: PBG's config as a dict or JSON file, for the relations' types. By default `config.json` or
        `model/config.json` in `folder`.
    types: as in `read_edges`, for a graph of several types that has no config.
    encoding: of the JSON files of names, such as "cp1250". By default UTF-8, UTF-16 or Western European.
    memory: a cap for the import, such as "2GB".

    >>> wb.read_pbg(graph.export("graph-for-pbg")).num_edges == graph.num_edges
    True
    """
    cap, base = parse_memory(memory), user_path("." if folder is None else folder)
    if not base.is_dir():
        raise InputError(f"{base} is not a folder. Give the one that holds entities/ and edges/.")
    if config is None and folder is not None:
        config = next((base / place for place in CONFIG_PLACES if (base / place).is_file()), None)
    loaded = load_config(config) if config is not None else {}
    if declared := checked_types(types):
        loaded["relations"] = [{"name": name, "lhs": lhs, "rhs": rhs} for name, (lhs, rhs) in declared.items()]
    given = {split: paths for split, paths in zip(SPLITS, (train, valid, test), strict=True) if paths is not None}
    folders, files, options = locate(base, loaded, entities=entities, splits=given)
    for source in files["entities"]:
        source["options"] = checked_options(encoding=encoding)
    with task("The import") as job:
        return Graph._imported(job, Import("import_pbg", partial(calls.import_pbg, folders), files, options, cap))


def locate(
    base: Path,
    config: Json,
    *,
    entities: PathLike | None = None,
    splits: Mapping[str, PathLike | Sequence[PathLike]] | None = None,
    edges_are_optional: bool = False,
) -> tuple[dict[str, list[Path]], Files, PbgOptions]:
    """Return the folders of the entities and of each split, the files in them, and the import's options."""
    entity_folder = user_path(entities) if entities else _moved(base, config.get("entity_path", "entities"), "entities")
    entity_files = sorted(p for name in ("entity_*", "dynamic_rel_*") for p in entity_folder.glob(name) if p.is_file())
    if not any(file.name.startswith("entity_count_") for file in entity_files):
        raise InputError(
            f"{entity_folder} has no entity_count_*.txt files. It must be PBG's entity_path: pass entities= to "
            "wb.read_pbg, or put that folder beside the checkpoint's, named entities."
        )
    listed = {split: [p] if isinstance(p, str | os.PathLike) else p for split, p in (splits or {}).items()}
    folders = {split: list(map(user_path, paths)) for split, paths in listed.items()}
    if "train" not in folders:
        folders = {**_edge_folders(base, config), **folders}
    files = {"entities": [sources.describe(file, file.name) for file in entity_files]}
    for split, paths in folders.items():
        for path in paths:
            buckets = sorted(path.glob("edges_*_*.h5"))
            if not buckets:
                raise InputError(f"{path} has no edges_*_*.h5 files, so it is not one of PBG's edge paths.")
            files.setdefault(split, []).extend(sources.describe(file, f"{path.name}/{file.name}") for file in buckets)
    if "train" not in folders and not edges_are_optional:
        raise InputError(
            f"Found no training edges: {base / 'edges'} needs edges_*_*.h5 files, or a folder of them with "
            '"train" in its name. Pass train= to say where they are.'
        )
    schema: Json = {key: config[key] for key in ("entities", "relations", "dynamic_relations") if key in config}
    return {"entities": [entity_folder], **folders}, files, {"name": base.name, "schema": schema}


def _moved(base: Path, stated: str, usual: str) -> Path:
    """Find the folder that a config states. Its path is relative to wherever PBG ran, and it may have moved since."""
    parts = Path(stated).parts
    guesses = [*(base.joinpath(*parts[start:]) for start in reversed(range(len(parts)))), base / usual, Path(stated)]
    if Path(stated).name == base.name:
        guesses.insert(-1, base)
    return next((guess.resolve() for guess in guesses if guess.is_dir()), base / usual if usual else base / stated)


def _edge_folders(base: Path, config: Json) -> dict[str, list[Path]]:
    """Sort folders of buckets into splits by their names. Any other that the config trains on is training data."""
    stated = [_moved(base, path, "?") for path in config.get("edge_paths", [])]
    parents = dict.fromkeys([base / "edges", base, *(path.parent for path in stated)])
    nearby = [child.resolve() for parent in parents if parent.is_dir() for child in sorted(parent.iterdir())]
    found: dict[str, list[Path]] = {}
    for path in dict.fromkeys([*stated, *nearby]):
        if path.is_dir() and any(path.glob("edges_*_*.h5")):
            named = [split for split in SPLITS if split in path.name.lower()]
            if named or path in stated or path.name == "edges":
                found.setdefault(named[-1] if named else "train", []).append(path)
    return found


def load_config(config: Mapping[str, Any] | PathLike) -> Json:
    if isinstance(config, Mapping):
        return dict(config)
    path = user_path(config)
    if content := read_json(note_input(path / "config.json" if path.is_dir() else path)):
        return content
    raise SpecError(
        f"{path} is not a PBG config in JSON. A config in Python is never run here: import it yourself, and "
        "give the dict that get_torchbiggraph_config() returns."
    )
