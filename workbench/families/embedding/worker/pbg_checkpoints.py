"""Convert between our models and PyTorch-BigGraph's checkpoints. Its pickled optimizer state is never read."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from workbench.arrays.worker.rows import RowFile, write_table
from workbench.data.calls import Files
from workbench.errors import InputError
from workbench.families.embedding import calls, defaults, pbg_config
from workbench.families.embedding.settings import Settings, for_each, write_settings
from workbench.families.embedding.spec import Embedding
from workbench.families.embedding.worker.stored import StoredModel, unit_moduli
from workbench.families.embedding.worker.train.bags import write_bag_vectors
from workbench.families.embedding.worker.train.initialization import neutral_tables
from workbench.graphs.calls import PbgOptions
from workbench.graphs.worker import builder, pbg_writing
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.pbg_reading import PbgReader, dataset, pbg_file
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import publish_once
from workbench.store.files import Json

ROWS_AT_ONCE = 20_000
PBG_SIDES = ("lhs", "rhs")  # the operator on the left ranks tails
PARAMETERS = {
    "none": (),
    "diagonal": ("diagonal",),
    "translation": ("translation",),
    "complex_diagonal": ("real", "imag"),
    "rotation": ("real", "imag"),
    "linear": ("linear_transformation",),
    "affine": ("linear_transformation", "translation"),
}


@calls.convert.implementation
def convert(source: Path, folders: dict[str, list[Path]], files: Files, options: PbgOptions, to: Output) -> None:
    """`source` is the checkpoint's version file."""
    this_job().phase("reading buckets")
    builder.write_graph(graph := to.staged / "graph", PbgReader(folders, options).parts())
    this_job().phase("reading the checkpoint")
    read_checkpoint(NamedGraph(graph), source.parent, source.read_text().strip(), options["spec"], to.staged)
    publish_once(to.staged, to.target)


def _operator_tables(
    settings: Settings, names: list[str], relations: np.ndarray
) -> Iterator[tuple[str, tuple[int, ...], np.ndarray]]:
    """Each of PBG's operator datasets: its path, its shape, and the view of our table that it equals."""
    dim, operators = settings.dim, settings.operators(names)
    for index, operator in enumerate(operators[:1] if settings.dynamic else operators):
        for side in (0, 1) if settings.dynamic else (1,):
            start, rows = 0, relations[side] if settings.dynamic else relations[side, index]
            for name in PARAMETERS[operator]:
                is_half = name in ("real", "imag")
                shape = (dim, dim) if name == "linear_transformation" else (dim // 2 if is_half else dim,)
                plural = "s" if settings.dynamic and not is_half else ""
                path = f"model/relations/{index}/operator/{PBG_SIDES[side]}/{name}{plural}"
                yield path, (*rows.shape[:-1], *shape), rows[..., start : (start := start + int(np.prod(shape)))]


def _read(file: h5py.File, path: str, shape: tuple[int, ...]) -> h5py.Dataset:
    found = dataset(file, path)
    if found.shape != shape:
        raise InputError(
            f"{file.filename}: {path} has shape {found.shape}, and the config and entities call for {shape}."
        )
    return found


def read_checkpoint(graph: NamedGraph, checkpoint: Path, version: str, spec: Json, folder: Path) -> None:
    settings = defaults.complete(Embedding(**{**spec, "holdout": 0, "seed": 0}), graph)
    tables = neutral_tables(graph, settings)
    with pbg_file(checkpoint / f"model.v{version}.h5") as file:
        for path, shape, view in _operator_tables(settings, graph.relation_names, tables["relations"]):
            view[...] = _read(file, path, shape)[...].reshape(view.shape)
        for type_, name in enumerate(graph.type_names if settings.global_embedding else ()):
            if not graph.feature_span(type_) or f"model/entities/{name}" in file:
                tables["globals"][type_] = _read(file, f"model/entities/{name}/global_embedding", (settings.dim,))[...]
    for name in ("relations", "globals"):
        write_table(folder, name, tables[name])
    with RowFile.create(folder, "vectors", (graph.num_entities + graph.num_features, settings.dim)) as vectors:
        for name, part, span in pbg_writing.pbg_parts(graph):
            with pbg_file(checkpoint / f"embeddings_{name}_{part}.v{version}.h5") as file:
                embeddings = _read(file, "embeddings", (len(span), settings.dim))
                for start in range(0, len(span), ROWS_AT_ONCE):
                    vectors.write(span.start + start, embeddings[start : start + ROWS_AT_ONCE])
    write_bag_vectors(graph, settings, folder)
    write_settings(folder, settings)


def write_checkpoint(files: ModelFiles, folder: Path) -> None:
    graph, model = open_vectors(files)
    settings, relations = _as_pbg_can_hold(model, graph)
    config = _config(settings, graph, pbg_writing.write_graph(graph, folder, dynamic=settings.dynamic))
    (checkpoint := folder / "model").mkdir()

    def create(name: str) -> h5py.File:
        file = h5py.File(checkpoint / f"{name}.v1.h5", "w", locking=False)
        file.attrs.update({"format_version": 1, "config/json": json.dumps(config)})
        return file

    for name, part, span in pbg_writing.pbg_parts(graph):
        with create(f"embeddings_{name}_{part}") as file:
            embeddings = file.create_dataset("embeddings", (len(span), settings.dim), np.float32)
            for start in range(0, len(span), ROWS_AT_ONCE):
                block = model.table[span[start : start + ROWS_AT_ONCE]]
                if model.settings.global_embedding and not settings.global_embedding:
                    block = block + model.globals[graph.type_number(name)]
                embeddings[start : start + len(block)] = block
    with create("model") as file:
        file.create_group("model")
        for path, shape, view in _operator_tables(settings, graph.relation_names, relations):
            _, _, index, _, side, name = path.split("/")
            stored = file.create_dataset(path, data=view.reshape(shape))
            stored.attrs["state_dict_key"] = f"{side}_operators.{index}.{name}"
        for type_, name in enumerate(graph.type_names if settings.global_embedding else ()):
            stored = file.create_dataset(f"model/entities/{name}/global_embedding", data=model.globals[type_])
            stored.attrs["state_dict_key"] = f"global_embs.emb_{name}"
    for place in (checkpoint, folder):
        (place / "config.json").write_text(json.dumps(config, indent=2))
    (checkpoint / "checkpoint_version.txt").write_text("1\n")


def _as_pbg_can_hold(model: StoredModel, graph: NamedGraph) -> tuple[Settings, np.ndarray]:
    """Settings and parameters that give the same scores within PBG's rules."""
    settings, relations, operators = model.settings, model.relations.copy(), set(model.operators)
    for number, operator in enumerate(model.operators):
        if operator == "rotation":
            relations[:, number, : settings.dim] = unit_moduli(relations[:, number, : settings.dim])
    if settings.dynamic and not (pbg_writing.can_be_dynamic(graph) and len(operators) == 1):
        if operators != {"none"}:
            raise InputError(
                "PBG has an operator for each side only where all relations have the same operator and join the "
                "same two types. Train with dynamic=False to export this model, or export its vectors."
            )
        settings = replace(settings, dynamic=False)
    if settings.dynamic and settings.global_embedding:
        if settings.max_norm:
            raise InputError("PBG cannot hold dynamic relations, a global embedding and max_norm together.")
        settings = replace(settings, global_embedding=False)  # it is added to the vectors instead
    return settings, relations


def _config(settings: Settings, graph: NamedGraph, config: Json) -> Json:
    names = graph.relation_names
    weights = for_each(settings.relation_weight, names, 1.0)
    own = zip(settings.operators(names), weights, for_each(settings.all_negatives, names, False), strict=True)
    for relation, (operator, weight, everyone) in zip(config["relations"], own, strict=False):
        relation.update(operator=operator.replace("rotation", "complex_diagonal"), weight=weight, all_negs=everyone)
    values = {key: getattr(settings, name) for key, (name, _) in pbg_config.SETTINGS.items()}
    del values["regularization_coef"]  # PBG 1.0.0 refuses the key, and scoring does not need it
    values.update(batch_size=10 * settings.group_size, num_epochs=1)
    return {**config, **{key: value for key, value in values.items() if value is not None}}
