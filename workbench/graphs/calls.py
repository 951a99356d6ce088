"""The calls that the kernel makes to workers about graphs, and the options of each kind of import.

These are declarations. Each call's body is in the module of `worker/` that its decorator names.
The name of an imported graph's folder depends on its options, and on their order here.
"""

from pathlib import Path
from typing import Any, NotRequired, TypedDict

from workbench.data.calls import Files
from workbench.jobs.calls import ArrowTable, Output
from workbench.jobs.remote import in_worker
from workbench.store.files import Json


class EdgeOptions(TypedDict):
    columns: Any
    types: Json | list[str] | str | None  # by relation, one pair for all, or a column of the nodes
    featurized: dict[str, str]  # for each type whose names are bags of features, the separator in those names
    partitions: int | None
    shares: dict[str, float]  # the fraction of the edges to hold out, for "valid" and "test"
    name: str
    directed: bool | None
    display_name: str | None
    format: str | None
    time: str | int | None  # the column of times
    keeps_reverses: bool  # the user passed directed=True, so a training edge's reverse in valid or test is no leak


class OgbOptions(TypedDict):
    name: str
    reverse: bool | None
    metric: str | None


class PygOptions(TypedDict):
    name: str  # "Data" or "HeteroData"
    counts: dict[str, int | None]  # the number of nodes of each type, where the object declares it
    triplets: list[list[str]]  # the type of the heads, the relation and the type of the tails
    unread: list[str]  # the names of its other attributes
    shares: dict[str, float]
    directed: bool | None
    time: str | int | None  # the attribute of the edges that has their times


class DeepGnnOptions(TypedDict):
    features: int | None
    label: int | None
    edge_features: int | None
    name: str
    split: dict[str, str]  # the split of each node type, by the type's number


class PbgOptions(TypedDict):
    name: str
    schema: Json
    spec: NotRequired[Json]  # of a checkpoint


@in_worker("readers.importer")
def import_edges(files: Files, options: EdgeOptions, output: Output) -> None: ...
@in_worker("readers.ogb")
def import_ogb(path: Path, files: Files, options: OgbOptions, output: Output) -> None: ...
@in_worker("readers.pyg")
def import_pyg(files: Files, options: PygOptions, output: Output) -> None: ...
@in_worker("readers.deepgnn")
def import_deepgnn(files: Files, options: DeepGnnOptions, output: Output) -> None: ...
@in_worker("readers.pbg_reading")
def import_pbg(folders: dict[str, list[Path]], files: Files, options: PbgOptions, output: Output) -> None: ...
@in_worker("pbg_writing")
def export_graph(graph: Path, output: Output) -> None:
    """Write a graph in the layout of PyTorch-BigGraph."""


@in_worker("queries")
def edges(graph: Path, split: str) -> ArrowTable:
    """Return a split's edges by name."""


@in_worker("queries")
def search(graph: Path, text: str, k: int) -> ArrowTable:
    """Find up to k entities that have `text` in their name or display name."""
