"""Convert between our models and PyTorch-BigGraph's (PBG's) checkpoints. Its pickled optimizer state is never read."""

import json
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import NamedTuple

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
PBG_SIDES = ("lhs", "rhs")  # in the order of our table of relations: the operator on the left ranks tails
# PBG's names for each operator's parameters, in the order in which a row of our table has them.
PARAMETERS = {
    "none": (),
    "diagonal": ("diagonal",),
    "translation": ("translation",),
    "complex_diagonal": ("real", "imag"),
    "rotation": ("real", "imag"),
    "linear": ("linear_transformation",),
    "affine": ("linear_transformation", "translation"),
}
COMPLEX_PARTS = ("real", "imag")


class _OperatorDataset(NamedTuple):
    """One parameter of an operator in PBG's model file."""

    path: str
    state_dict_key: str
    shape: tuple[int, ...]
    view: np.ndarray  # the part of our table of relations that holds the same values


def _operator_datasets(settings: Settings, relation_names: list[str], table: np.ndarray) -> Iterator[_OperatorDataset]:
    """Yield PBG's datasets for our [sides, relations, parameters] table.

    With dynamic relations, PBG has one operator for each side, whose parameters have a row for each relation.
    Otherwise each relation has an operator of its own, on the right side only.
    """
    operators = settings.operators(relation_names)
    if settings.dynamic:
        for side, pbg_side in enumerate(PBG_SIDES):
            yield from _datasets_of_operator(settings, operators[0], 0, pbg_side, table[side])
    else:
        for index, operator in enumerate(operators):
            yield from _datasets_of_operator(settings, operator, index, "rhs", table[PBG_SIDES.index("rhs"), index])


def _datasets_of_operator(
    settings: Settings, operator: str, index: int, pbg_side: str, rows: np.ndarray
) -> Iterator[_OperatorDataset]:
    start = 0
    for parameter in PARAMETERS[operator]:
        shape = _parameter_shape(parameter, settings.dim)
        stop = start + prod(shape)
        is_plural = settings.dynamic and parameter not in COMPLEX_PARTS
        name = f"{parameter}s" if is_plural else parameter
        yield _OperatorDataset(
            path=f"model/relations/{index}/operator/{pbg_side}/{name}",
            state_dict_key=f"{pbg_side}_operators.{index}.{name}",
            shape=(*rows.shape[:-1], *shape),
            view=rows[..., start:stop],
        )
        start = stop


def _parameter_shape(parameter: str, dim: int) -> tuple[int, ...]:
    if parameter == "linear_transformation":
        return (dim, dim)
    if parameter in COMPLEX_PARTS:
        return (dim // 2,)
    return (dim,)


@calls.convert.implementation
def convert(source: Path, folders: dict[str, list[Path]], files: Files, options: PbgOptions, to: Output) -> None:
    """Turn a PBG checkpoint and its graph into an exported model. `source` is the checkpoint's version file."""
    this_job().phase("reading buckets")
    graph_path = to.staged / "graph"
    builder.write_graph(graph_path, PbgReader(folders, files, options).parts())
    this_job().phase("reading the checkpoint")
    read_checkpoint(NamedGraph(graph_path), source.parent, source.read_text().strip(), options["spec"], to.staged)
    publish_once(to.staged, to.target)


def read_checkpoint(graph: NamedGraph, checkpoint: Path, version: str, spec: Json, folder: Path) -> None:
    """Write one version of a PBG checkpoint into `folder` as a model of ours. `spec` has an Embedding's arguments."""
    settings = defaults.complete(Embedding(**{**spec, "holdout": 0, "seed": 0}), graph)
    tables = neutral_tables(graph, settings)
    with pbg_file(checkpoint / f"model.v{version}.h5") as file:
        for parameter in _operator_datasets(settings, graph.relation_names, tables["relations"]):
            values = _dataset_of_shape(file, parameter.path, parameter.shape)[...]
            parameter.view[...] = values.reshape(parameter.view.shape)
        if settings.global_embedding:
            _read_global_embeddings(file, graph, tables["globals"], settings.dim)
    for name in ("relations", "globals"):
        write_table(folder, name, tables[name])

    with RowFile.create(folder, "vectors", (graph.num_entities + graph.num_features, settings.dim)) as vectors:
        for type_name, partition, span in pbg_writing.entity_partitions(graph):
            with pbg_file(checkpoint / f"embeddings_{type_name}_{partition}.v{version}.h5") as file:
                embeddings = _dataset_of_shape(file, "embeddings", (len(span), settings.dim))
                for start in range(0, len(span), ROWS_AT_ONCE):
                    vectors.write(span.start + start, embeddings[start : start + ROWS_AT_ONCE])
    write_bag_vectors(graph, settings, folder)
    write_settings(folder, settings)


def _read_global_embeddings(file: h5py.File, graph: NamedGraph, table: np.ndarray, dim: int) -> None:
    """Fill in each entity type's row of `table`. A featurized type need not have one in the file."""
    for type_, name in enumerate(graph.type_names):
        if not graph.feature_span(type_) or f"model/entities/{name}" in file:
            table[type_] = _dataset_of_shape(file, f"model/entities/{name}/global_embedding", (dim,))[...]


def _dataset_of_shape(file: h5py.File, path: str, shape: tuple[int, ...]) -> h5py.Dataset:
    stored = dataset(file, path)
    if stored.shape != shape:
        raise InputError(
            f"{file.filename}: {path} has shape {stored.shape}, and the config and entities call for {shape}."
        )
    return stored


def write_checkpoint(files: ModelFiles, folder: Path) -> None:
    """Export a model and its graph into `folder`, in PBG's layout."""
    graph, model = open_vectors(files)
    settings, relations = _adapt_to_pbg(model, graph)
    graph_config = pbg_writing.write_graph(graph, folder, dynamic=settings.dynamic)
    config = _add_settings_to_config(graph_config, settings, graph)
    checkpoint = folder / "model"
    checkpoint.mkdir()

    folds_in_globals = model.settings.global_embedding and not settings.global_embedding
    for type_name, partition, span in pbg_writing.entity_partitions(graph):
        with _create_file(checkpoint / f"embeddings_{type_name}_{partition}.v1.h5", config) as file:
            embeddings = file.create_dataset("embeddings", (len(span), settings.dim), np.float32)
            for start in range(0, len(span), ROWS_AT_ONCE):
                block = model.table[span[start : start + ROWS_AT_ONCE]]
                if folds_in_globals:
                    block = block + model.globals[graph.type_number(type_name)]
                embeddings[start : start + len(block)] = block

    with _create_file(checkpoint / "model.v1.h5", config) as file:
        file.create_group("model")
        for parameter in _operator_datasets(settings, graph.relation_names, relations):
            stored = file.create_dataset(parameter.path, data=parameter.view.reshape(parameter.shape))
            stored.attrs["state_dict_key"] = parameter.state_dict_key
        if settings.global_embedding:
            for type_, name in enumerate(graph.type_names):
                stored = file.create_dataset(f"model/entities/{name}/global_embedding", data=model.globals[type_])
                stored.attrs["state_dict_key"] = f"global_embs.emb_{name}"

    for config_folder in (checkpoint, folder):
        (config_folder / "config.json").write_text(json.dumps(config, indent=2))
    (checkpoint / pbg_config.VERSION_FILE).write_text("1\n")


def _create_file(path: Path, config: Json) -> h5py.File:
    file = h5py.File(path, "w", locking=False)
    file.attrs.update({"format_version": 1, "config/json": json.dumps(config)})
    return file


def _adapt_to_pbg(model: StoredModel, graph: NamedGraph) -> tuple[Settings, np.ndarray]:
    """Return settings and a table of relations that PBG can hold, and that give the same scores as the model's."""
    settings = model.settings
    relations = model.relations.copy()
    for number, operator in enumerate(model.operators):
        if operator == "rotation":  # which PBG gets as a complex_diagonal
            relations[:, number, : settings.dim] = unit_moduli(relations[:, number, : settings.dim])

    operators = set(model.operators)
    pbg_allows_dynamic = pbg_writing.can_be_dynamic(graph) and len(operators) == 1
    if settings.dynamic and not pbg_allows_dynamic:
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


def _add_settings_to_config(config: Json, settings: Settings, graph: NamedGraph) -> Json:
    """Complete the PBG config of a graph with a model's settings."""
    names = graph.relation_names
    operators = settings.operators(names)
    weights = for_each(settings.relation_weight, names, 1.0)
    all_negatives = for_each(settings.all_negatives, names, False)
    for index, relation in enumerate(config["relations"]):  # dynamic relations have one entry for all
        relation["operator"] = operators[index].replace("rotation", "complex_diagonal")
        relation["weight"] = weights[index]
        relation["all_negs"] = all_negatives[index]

    values = {key: getattr(settings, name) for key, (name, _) in pbg_config.SETTINGS.items()}
    del values["regularization_coef"]  # PBG 1.0.0 refuses the key, and scoring does not need it
    values.update(batch_size=10 * settings.group_size, num_epochs=1)
    return {**config, **{key: value for key, value in values.items() if value is not None}}
