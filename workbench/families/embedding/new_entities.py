"""Start the run of `model.embed`: read new edges as the model's graph was read, and add them to a copy of that graph.

edges -> read_edges -> the graph of the new edges -> extend_graph -> the whole graph -> a run that places what is new
"""

import os
import re
import warnings
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, cast

from workbench.data.identity import content_of, digest
from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.families.embedding import calls
from workbench.graphs import in_memory
from workbench.graphs.edge_lists import read_edges
from workbench.graphs.graph import Graph
from workbench.jobs import queries
from workbench.jobs.calls import Output
from workbench.jobs.cluster import Cluster
from workbench.jobs.run import checked_name, checked_threads
from workbench.jobs.tasks import run_task
from workbench.loaded import is_sparse
from workbench.models.model import Model
from workbench.models.plans import Plan
from workbench.models.run import ModelRun, Resources
from workbench.models.run_params import RunParams, StoredInit
from workbench.models.training import new_run
from workbench.store import home
from workbench.store.files import Json, check_disk, partial_name, remove, size_of
from workbench.units import MB, parse_memory

QUICK_SIZE = 1_000_000  # edges and entities: the query worker copies so many sooner than a job would start
QUICK_ROWS = 100_000  # of new edges, which it also reads sooner
ROLES = ("head", "relation", "tail", "weight", "split")


def start_embedding(model: Model, edges: Any, options: Json) -> ModelRun[Any]:
    """Start the run. `options` has its name and resources, and any arguments for `read_edges`."""
    on, threads = options.pop("on", None), checked_threads(options.pop("threads", None))
    resources = Resources(parse_memory(options.get("memory")), threads, "cpu", None if on is None else Cluster(on))
    name = checked_name(options.pop("name", None), f"{model._name.removesuffix(', extended')}, extended")
    if isinstance(edges, Graph) and (unused := options.keys() - {"memory"}):
        raise InputError(f"A Graph has been read already, so {min(unused)}= does not apply. Leave it out.")
    with queries.running_tasks() if _is_small(edges) and not options else nullcontext():
        new = edges if isinstance(edges, Graph) else _read_like(model.data, edges, options)
    graph = _extended(model, new)

    family, files, settings = model.family, model._files, model.settings
    spec = family.spec(model=settings["model"])
    with new_run(family, family._stored_as.run, name, spec, spec) as job:
        refer_to = job.folder.refer_to
        disk = 4 * settings["dim"] * graph.num_entities + MB
        plan = {
            "settings": settings | {"epochs": 1, "patience": None},
            "estimate": _memory_estimate(graph, new, settings["dim"]),
            "remedy": "embed fewer edges at a time",
            "disk": disk,
            calls.EMBEDS: refer_to(files.root),
        }
        init = StoredInit(freeze=True, graph=refer_to(files.data), model=refer_to(files.folder))
        params = RunParams(data=refer_to(graph.path), plan=cast(Plan, plan), init=init)
        request = resources.request(family, job.folder, params)
        check_disk(home.area("runs"), disk, "This run", "set WORKBENCH_HOME to a folder on another disk")
        job.start(request, on=resources.cluster)
    for text in graph._warnings:
        warnings.warn(text, stacklevel=3)
    return ModelRun(job.folder.path)


def _is_small(edges: Any) -> bool:
    """Say whether this is surely a small source: one short file, or a table or list of few rows."""
    if isinstance(edges, str | os.PathLike):
        return Path(edges).is_file() and Path(edges).stat().st_size <= MB
    if _is_rows(edges):
        return len(edges) <= QUICK_ROWS
    shape: Any = getattr(edges, "shape", ())
    return len(shape) == 2 and isinstance(shape[0], int) and shape[0] * shape[1] <= len(ROLES) * QUICK_ROWS


def _is_rows(edges: Any) -> bool:
    return isinstance(edges, list | tuple) and len(edges) > 0 and isinstance(edges[0], list | tuple)


def _read_like(graph: Graph, edges: Any, options: Json) -> Graph:
    """Read edges with the types and the columns of the model's graph, where `options` does not give others."""
    if hasattr(edges, "edge_index") or hasattr(edges, "edge_index_dict"):  # torch_geometric's objects say it all
        return read_edges(edges, **options)
    if not in_memory.is_networkx(edges):  # whose nodes have a name each, and whose edges may be in either order
        options = {"types": _types_to_read_with(graph), **options}
    if not graph.directed and not graph._folder.is_typed:
        options.setdefault("directed", False)
    columns = None if "columns" in options else _columns_to_try(graph, edges)
    if columns:
        with suppress(InputError):  # these edges have other columns
            new = read_edges(edges, columns=columns, **options)
            if isinstance(columns["head"], str) or not _has_header(new):
                return new
    return read_edges(edges, **options)


def _columns_to_try(graph: Graph, edges: Any) -> Json | None:
    """Return the columns that the model's graph was read from, by name or by place, unless the edges plainly differ."""
    columns, is_rows = _columns_of(graph), _is_rows(edges)
    if is_rows and len(edges[0]) in (3, 4) and str(edges[0][1]) in graph._folder.relation_names:
        return {role: place for place, role in enumerate(ROLES[: len(edges[0])])}
    names = set(map(str, getattr(edges, "columns", ())))
    if not columns or in_memory.is_networkx(edges) or is_sparse(edges):
        return None
    if is_rows and len(edges[0]) != len(columns):
        return None
    if _has_header(graph):
        if is_rows:
            return {role: place for place, role in enumerate(sorted(columns, key=ROLES.index))}
        if names:
            columns = {role: name for role, name in columns.items() if role in ROLES[:3] or name in names}
        return None if names and not names >= {*columns.values()} else columns
    if not all(map(str.isdecimal, names)):
        return None
    return {role: int(name) if name.isdecimal() else int(name.split()[1]) - 1 for role, name in columns.items()}


def _columns_of(graph: Graph) -> dict[str, str]:
    """Return the name of each role's column in a graph's first file. Without a header, they are like "column 1"."""
    files = graph._folder.manifest["report"]["files"]
    return {role: name for role, name in (files[0].get("columns", {}) if files else {}).items() if role in ROLES}


def _has_header(graph: Graph) -> bool:
    return not all(re.fullmatch(r"(column )?\d+", name) for name in _columns_of(graph).values())


def _types_to_read_with(graph: Graph) -> tuple[str, str] | None:
    """Return `types=` for new edges. With several pairs of types, each name is later looked up by its relation."""
    folder = graph._folder
    pairs = {(relation["head"], relation["tail"]) for relation in folder.manifest["relations"]}
    if len(pairs) == 1:
        head, tail = pairs.pop()
        return folder.type_names[head], folder.type_names[tail]
    joins_several_pairs = any(" → " in name for name in folder.relation_names)  # so the source's own types may matter
    return None if joins_several_pairs else (DEFAULT_TYPE, DEFAULT_TYPE)


def _extended(model: Model, new: Graph) -> Graph:
    """Return the model's graph with the new edges and entities, after writing it if this home lacks it."""
    files = model._files
    graph = Graph(home.area(Graph._area) / digest(*map(content_of, (files.data, files.folder, new.path))))
    if graph.path.is_dir() and not graph._find_damage():
        return graph
    check_disk(graph.path.parent, size_of(files.data), "The graph", "set WORKBENCH_HOME to a folder on another disk")
    output = Output(partial_name(graph.path), graph.path)
    call = calls.extend_graph(files, new.path, output)
    try:
        if sum(own.num_entities + sum(own.num_edges.values()) for own in (model.data, new)) <= QUICK_SIZE:
            queries.ask(call)
        else:
            run_task("Adding the edges", call)
    finally:
        remove(output.staged)
    return Graph(graph.path)


def _memory_estimate(graph: Graph, new: Graph, dim: int) -> int:
    """Count the libraries and blocks, the regression's matrices, and the numbers for each entity and new edge."""
    return 250 * MB + (400_000 + 40 * dim) * dim + 60 * graph.num_entities + 100 * new.num_edges["train"]
