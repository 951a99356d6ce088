"""Translate a PyTorch-BigGraph (PBG) config into the arguments of an Embedding, and open its checkpoints."""

import warnings
from collections.abc import Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from workbench.data.importing import Import
from workbench.errors import InputError, SpecError, suggest
from workbench.families.embedding import calls
from workbench.graphs.graph import Graph
from workbench.graphs.pbg import load_config, locate
from workbench.io import sources
from workbench.jobs.tasks import task
from workbench.store import leases
from workbench.store.files import Json, PathLike

VERSION_FILE = "checkpoint_version.txt"
# For each key of PBG's config, our setting and PBG's default.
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
# The same for the keys that each of its relations has.
RELATION_SETTINGS = {
    "operator": ("operator", "none"),
    "weight": ("relation_weight", 1.0),
    "all_negs": ("all_negatives", False),
}
# Keys that are read, but have no single setting of ours.
OTHER_USED_KEYS = ("entities", "relations", "disable_lhs_negs", "disable_rhs_negs", "regularizer")
# Maps the reason that the user is given to the ignored keys of PBG's config, separated by spaces.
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
    """Load and translate a config. Refuse keys that PBG does not have, and warn of those that are ignored here."""
    config = load_config(given)
    arguments = translate(config)

    known_keys = [*SETTINGS, *OTHER_USED_KEYS]
    for keys in IGNORED.values():
        known_keys += keys.split()
    for key in config:
        if key not in known_keys:
            hint = suggest(key, known_keys)
            raise SpecError(f"{key!r} is not a key of a PBG config, so correct or remove it. {hint}")

    ignored = []
    for reason, keys in IGNORED.items():
        present = [key for key in keys.split() if key in config]
        if present:
            ignored.append(f"{', '.join(present)} ({reason})")
    if ignored:
        warnings.warn(f"These keys of the PBG config are ignored: {'; '.join(ignored)}.", stacklevel=3)
    return arguments


def translate(config: Json) -> Json:
    """Return the arguments of an Embedding that trains and scores as PBG does with this config."""
    _require_dimension_and_relations(config)
    arguments = {name: _lower_if_text(config.get(key, default)) for key, (name, default) in SETTINGS.items()}
    arguments |= _relation_arguments(config["relations"])
    if arguments["loss"] != "ranking":
        del arguments["margin"]
    if arguments["relation_lr"] is None:
        arguments["relation_lr"] = arguments["lr"]
    corrupt = _corrupted_side(config)
    _refuse_unsupported(config)
    # Turn off what an Embedding does and PBG does not.
    arguments |= {"lr_decay": False, "cross_negatives": False, "weight_power": 1.0}
    return {**arguments, "model": "dot", "corrupt": corrupt}


def _require_dimension_and_relations(config: Json) -> None:
    relations = config.get("relations") or []
    all_have_names = all(isinstance(relation, Mapping) and "name" in relation for relation in relations)
    if not (config.get("dimension") and relations and all_have_names):
        raise SpecError("A PBG config needs `dimension`, and `relations` as a list of dicts that each have a `name`.")


def _relation_arguments(relations: list[Json]) -> Json:
    """Translate the RELATION_SETTINGS. Each becomes one value if all relations agree, or else a dict by relation."""
    arguments = {}
    for key, (name, default) in RELATION_SETTINGS.items():
        values = {relation["name"]: _lower_if_text(relation.get(key, default)) for relation in relations}
        all_agree = len(set(values.values())) == 1
        arguments[name] = values[relations[0]["name"]] if all_agree else values
    return arguments


def _corrupted_side(config: Json) -> str:
    """Return the side of an edge that is replaced to make negatives: "head", "tail" or "both"."""
    if config.get("disable_lhs_negs") and config.get("disable_rhs_negs"):
        raise SpecError("disable_lhs_negs and disable_rhs_negs leave no negatives. Set one of them to False.")
    if config.get("disable_lhs_negs"):
        return "tail"
    if config.get("disable_rhs_negs"):
        return "head"
    return "both"


def _refuse_unsupported(config: Json) -> None:
    if config.get("regularizer", "N3") != "N3":
        raise SpecError(f"regularizer={config['regularizer']!r} is not known. PBG and the workbench have N3 alone.")
    for name, entity in (config.get("entities") or {}).items():
        if entity.get("dimension") not in (None, config["dimension"]):
            raise SpecError(f"entities[{name!r}] has its own dimension. All types share one here: remove that key.")


def _lower_if_text(value: object) -> object:
    """Put text in lower case, since PBG's enums may be written in either case."""
    return value.lower() if isinstance(value, str) else value


def convert_checkpoint(folder: Path) -> Path | None:
    """Convert a PBG checkpoint into an exported model, and return its path. Return None if the folder has none."""
    version_file = next(chain(folder.glob(VERSION_FILE), folder.glob(f"model/{VERSION_FILE}")), None)
    if version_file is None:
        return None
    checkpoint = version_file.parent
    config = load_config(checkpoint)
    version = version_file.read_text(errors="replace").strip()
    if not version.isdigit():
        raise InputError(f"{version_file} must hold a number, and it holds {version[:40]!r}.")

    folders, files, options = locate(checkpoint.parent, config, edges_are_optional=True)
    files["model"] = [sources.describe(part, part.name) for part in sorted(checkpoint.glob(f"*.v{version}.h5"))]
    options["spec"] = translate(config)
    with task("The import") as job:
        conversion = Import("import_pbg", partial(calls.convert, version_file, folders), files, options)
        export = conversion.run(job, "models", lambda path: Graph(path / "graph")._find_damage())
        leases.hold(export)  # protects it from cleaning, since there is no model to hold it yet
    return export
