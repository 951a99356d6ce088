"""Translate a PyTorch-BigGraph (PBG) config into the arguments of an Embedding, and open its checkpoints."""

import warnings
from collections.abc import Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from workbench.data import sources
from workbench.data.importing import Import
from workbench.errors import InputError, SpecError, suggest
from workbench.families.embedding import calls
from workbench.graphs.graph import Graph
from workbench.graphs.pbg import load_config, locate
from workbench.jobs.tasks import task
from workbench.store import leases
from workbench.store.files import Json, PathLike

VERSION_FILE = "checkpoint_version.txt"
# PBG's key -> our setting, and PBG's default.
SETTINGS = {
    "dimension": ("dim", None),
    "num_epochs": ("epochs", 1),
    "lr": ("lr", 0.01),
    "relation_lr": ("relation_lr", None),
    "loss_fn": ("loss", "ranking"),
    "margin": ("margin", 0.1),
    "comparator": ("comparator", "cos"),
    "bias": ("bias", False),
    "global_emb": ("global_embedding", True),
    "max_norm": ("max_norm", None),
    "init_scale": ("init_scale", 0.001),
    "regularization_coef": ("regularization", 0.0),
    "dynamic_relations": ("dynamic", False),
    "num_batch_negs": ("batch_negatives", 50),
    "num_uniform_negs": ("uniform_negatives", 50),
    "num_edge_chunks": ("edge_chunks", None),
    "bucket_order": ("bucket_order", "inside_out"),
}
RELATION_SETTINGS = {
    "operator": ("operator", "none"),
    "weight": ("relation_weight", 1.0),
    "all_negs": ("all_negatives", False),
}
OTHERWISE_USED = ("entities", "relations", "disable_lhs_negs", "disable_rhs_negs", "regularizer")
# Keys that have no setting here, by what takes their place.
IGNORED = {
    "wb.read_pbg reads the data": "entity_path edge_paths",
    "runs keep their own checkpoints": "checkpoint_path checkpoint_preservation_interval",
    "use wb.train(init=wb.open_model(...))": "init_path",
    "use wb.train(threads=...)": "workers hogwild_delay",
    "use validation edges, or holdout=": "eval_fraction eval_num_batch_negs eval_num_uniform_negs",
    "chosen for you": "batch_size max_edges_per_chunk background_io verbose",
    "use wb.train(device=...) and precision=": "num_gpus half_precision",
    "of SIMBA's fork; use regularization= and patience=": "wd wd_interval early_stopping",
    "use wb.train(on=client)": (
        "num_machines distributed_init_method num_partition_servers "
        "distributed_tree_init_order num_groups_for_partition_server partition_shard_size "
        "num_groups_per_sharded_partition_server"
    ),
}


def translate_for_training(given: Mapping[str, Any] | PathLike) -> Json:
    config = load_config(given)
    arguments = translate(config)
    ignored = {reason: [key for key in keys.split() if key in config] for reason, keys in IGNORED.items()}
    known = [*SETTINGS, *OTHERWISE_USED, *(key for keys in IGNORED.values() for key in keys.split())]
    for key in config:
        if key not in known:
            raise SpecError(f"{key!r} is not a key of a PBG config, so correct or remove it. {suggest(key, known)}")
    if listed := [f"{', '.join(keys)} ({reason})" for reason, keys in ignored.items() if keys]:
        warnings.warn(f"These keys of the PBG config are ignored: {'; '.join(listed)}.", stacklevel=3)
    return arguments


def translate(config: Json) -> Json:
    relations = config.get("relations")
    are_named = relations and all(isinstance(r, Mapping) and "name" in r for r in relations)
    if not (config.get("dimension") and relations and are_named):
        raise SpecError("A PBG config needs `dimension`, and `relations` as a list of dicts that each have a `name`.")
    arguments = {name: _plain(config.get(key, default)) for key, (name, default) in SETTINGS.items()}
    for key, (name, default) in RELATION_SETTINGS.items():
        values = {relation["name"]: _plain(relation.get(key, default)) for relation in relations}
        arguments[name] = values if len(set(values.values())) > 1 else values[relations[0]["name"]]
    if arguments["loss"] != "ranking":
        del arguments["margin"]
    sides = [end for end, key in (("head", "disable_lhs_negs"), ("tail", "disable_rhs_negs")) if not config.get(key)]
    if not sides:
        raise SpecError("disable_lhs_negs and disable_rhs_negs leave no negatives. Set one of them to False.")
    if config.get("regularizer", "N3") != "N3":
        raise SpecError(f"regularizer={config['regularizer']!r} is not known. PBG and the workbench have N3 alone.")
    for name, entity in (config.get("entities") or {}).items():
        if entity.get("dimension") not in (None, config["dimension"]):
            raise SpecError(f"entities[{name!r}] has its own dimension. All types share one here: remove that key.")
    arguments |= {"lr_decay": False, "cross_negatives": False, "weight_power": 1.0}
    arguments["relation_lr"] = arguments["lr"] if arguments["relation_lr"] is None else arguments["relation_lr"]
    return {**arguments, "model": "dot", "corrupt": sides[0] if len(sides) == 1 else "both"}


def _plain(value: object) -> object:
    """PBG's enums are written in either case."""
    return value.lower() if isinstance(value, str) else value


def convert_checkpoint(folder: Path) -> Path | None:
    """The export that a PBG checkpoint in this folder becomes, if there is one."""
    if not (file := next(chain(folder.glob(VERSION_FILE), folder.glob(f"model/{VERSION_FILE}")), None)):
        return None
    config, version = load_config(file.parent), file.read_text(errors="replace").strip()
    if not version.isdigit():
        raise InputError(f"{file} must hold a number, and it holds {version[:40]!r}.")
    folders, files, options = locate(file.parent.parent, config, edges_are_optional=True)
    files["model"] = [sources.describe(part, part.name) for part in sorted(file.parent.glob(f"*.v{version}.h5"))]
    options["spec"] = translate(config)
    with task("The import") as job:
        order = Import("import_pbg", partial(calls.convert, file, folders), files, options)
        export = order.run(job, "models", lambda path: Graph(path / "graph")._find_damage())
        leases.hold(export)  # there is no model to hold it yet
    return export
