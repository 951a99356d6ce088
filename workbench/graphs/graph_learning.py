"""Readers for the graphs of graph learning, whose nodes are numbered: OGB and DeepGNN."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from workbench.data.importing import Import
from workbench.data.layout import SPLITS
from workbench.errors import InputError
from workbench.graphs import calls
from workbench.graphs.calls import DeepGnnOptions, OgbOptions
from workbench.graphs.graph import Graph
from workbench.io import sources
from workbench.io.options import checked_options
from workbench.jobs.tasks import task
from workbench.store.files import PathLike, user_path
from workbench.units import parse_memory, whole_number


def read_ogb(
    folder: PathLike,
    *,
    reverse: bool | None = None,
    metric: str | None = None,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Graph:
    """Import a node or link task of the Open Graph Benchmark, from its folder or its zip file.

    folder: one such as ogbn_arxiv, which has raw/ in it, or the zip file of one.
    reverse: whether each edge is followed by its reverse. By default, as OGB has it for a data set of this name.
    metric: "accuracy", "auc", "mrr", or one such as "hits@20". By default likewise.
    encoding: of the files that name types and relations, such as "cp1250".
    memory: a cap for the import, such as "2GB".

    >>> import numpy as np, pathlib
    >>> pathlib.Path("triangle/raw").mkdir(parents=True)
    >>> np.savez("triangle/raw/data.npz", edge_index=[[0, 1, 2], [1, 2, 0]], num_nodes_list=[3])
    >>> wb.read_ogb("triangle", reverse=True).num_edges
    {'train': 6}
    """
    if not isinstance(reverse, bool | None):
        raise InputError(f"reverse={reverse!r} must be True or False.")
    if metric is not None and not re.fullmatch(r"accuracy|auc|mrr|hits@[1-9]\d*", str(metric)):
        raise InputError(f'metric={metric!r} is not known. Use "accuracy", "auc", "mrr" or one such as "hits@20".')
    cap, path = parse_memory(memory), user_path(folder)
    if not (path.is_file() or (path / "raw").is_dir()):
        raise InputError(f"{path} is neither a zip file nor a folder with raw/ in it. Give one such as ogbn_arxiv.")
    text = checked_options(encoding=encoding)
    options: OgbOptions = {"name": path.stem, "reverse": reverse, "metric": metric}
    with task("The import") as job:
        inside = (file for part in ("raw", "split") for file in sorted((path / part).rglob("*")) if file.is_file())
        files = [sources.describe(file, file.relative_to(path).as_posix(), text) for file in inside]
        files = files or [sources.describe(path, path.name, text)]
        call = partial(calls.import_ogb, path)
        return Graph._imported(job, Import("import_ogb", call, {"files": files}, options, cap))


def read_deepgnn(
    path: PathLike,
    *,
    features: int | None = None,
    label: int | None = None,
    split: Mapping[int, str] | None = None,
    edge_features: int | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Graph:
    """Import a graph in DeepGNN's EdgeList or JSON format: a file, a glob, or the folder that holds it.

    path: that file, glob or folder.
    features, label: the numbers of the node features that hold these.
    split: the split of each node type that has one, as in {0: "train", 1: "valid", 2: "test"}.
    edge_features: the number of an edge feature to keep.
    header: True if a line of column names was added at the top, which DeepGNN's own files do not have.
    delimiter, encoding: how the text is written, where that is not to be detected.
    memory: a cap for the import, such as "2GB".

    >>> with open("graph.csv", "w") as file:
    ...     print("0,-1,0,1,float32,2,0.5,1.5", "0,0,1,1", "1,-1,0,1,float32,2,1,0", sep="\\n", file=file)
    >>> wb.read_deepgnn("graph.csv", features=0).num_entities
    2
    """
    numbers = {"features": features, "label": label, "edge_features": edge_features}
    checked: Any = {name: n if n is None else whole_number(name, n, 0) for name, n in numbers.items()}
    if split is not None and not (isinstance(split, Mapping) and set(split.values()) <= set(SPLITS)):
        raise InputError('split= must give node types their splits, as in {0: "train", 1: "valid", 2: "test"}.')
    text = checked_options(header=header, delimiter=delimiter, encoding=encoding)
    cap, place = parse_memory(memory), user_path(path)
    given = [*sorted(place.glob("graph.csv*")), *sorted(place.glob("graph.json*"))][:1] if place.is_dir() else None
    with task("The import") as job:
        files = sources.gather(given or path, "path", job.folder.inputs, text)
        splits = {str(type_): name for type_, name in (split or {}).items()}
        options = cast(DeepGnnOptions, {**checked, "name": sources.name_of(files[0]), "split": splits})
        return Graph._imported(job, Import("import_deepgnn", calls.import_deepgnn, {"files": files}, options, cap))
