"""`wb.read_edges`: check its arguments, and hand its sources to a worker as files."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from workbench.data.importing import Import
from workbench.errors import InputError
from workbench.graphs import calls, in_memory
from workbench.graphs.calls import EdgeOptions
from workbench.graphs.given_features import gather_features
from workbench.graphs.graph import Graph
from workbench.graphs.layout import MOST_PARTITIONS
from workbench.graphs.pyg import gather_pyg, is_pyg
from workbench.io import sources
from workbench.io.options import checked_options
from workbench.jobs.tasks import task
from workbench.loaded import is_sparse
from workbench.store.files import Json
from workbench.units import parse_memory, whole_number


def read_edges(
    train: Any,
    *,
    valid: Any = None,
    test: Any = None,
    time: str | int | None = None,
    columns: Sequence[str | int | None] | Mapping[str, str | int] | None = None,
    types: Mapping[str, tuple[str, str]] | tuple[str, str] | str | None = None,
    directed: bool | None = None,
    featurized: Mapping[str, str] | None = None,
    partitions: int | None = None,
    nodes: Any = None,
    display_name: str | None = None,
    features: Any = None,
    format: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    comment: str | None = None,
    quotes: bool = True,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Graph:
    """Import an edge list. Display the graph to see how it was read.

    train: a file (a table, or a format of graphs such as GraphML; plain or compressed), a glob, a list of files, a
        table in memory, a list of tuples, a NetworkX graph, an adjacency matrix or torch_geometric's Data or
        HeteroData. A column `split` that says train, valid or test is followed.
    valid, test: the same, or a share of `train` to hold out, such as 0.05. A share takes all edges between two
        entities or none. Given edges that an earlier split has too are left out.
    time: the column that says when each edge happened, by its name or its position from 0, with numbers or dates.
        A share for `test` is then the latest edges, and one for `valid` those before them.
    columns: the role of each column, as in ["head", "tail", "weight"], or {"head": "from", "tail": "to"}.
    types: the types of all heads and tails, as in ("user", "item"); those of each relation, as in
        {"buys": ("user", "item")}; or the column of `nodes` that gives each entity's type.
    directed: False if an edge holds both ways. By default as the source says, and True if it does not say.
    featurized: types whose names are bags of features, with the separator, as in {"item": " "}.
    partitions: how many parts to cut the entities into. By default each run takes as few as fit its memory.
    nodes: a table whose first column names entities. Its other columns colour the map, and `label` and `split`
        serve node classification. Results come in its order.
    display_name: a column of `nodes` to show beside each name. It is accepted in place of the name too.
    features: a row of numbers for each row of `nodes`, as .mtx, .npy, a table, an array or a sparse matrix. A table
        whose first column names the nodes may be in any order. A model's vectors are matched by name.
        A dict such as {"paper": X} gives some types their own, with a row for each of that type's rows in `nodes`.
    format: what a file is, such as "adjlist", "matrix" or "table", where it does not say so itself.
    header, delimiter, comment, quotes, encoding: how text is written, where that is not to be detected.
    memory: a cap for the import, such as "2GB".

    >>> graph = wb.read_edges([("ann", "knows", "bob"), ("bob", "knows", "eve")])
    >>> graph.num_entities, graph.num_edges
    (3, {'train': 2})
    """
    cap = parse_memory(memory)
    _check(isinstance(directed, bool | None), "True or False", directed=directed)
    _check(isinstance(display_name, str | None), "the name of a column of nodes=", display_name=display_name)
    _check(isinstance(format, str | None), 'a name such as "adjlist"', format=format)
    is_column = isinstance(time, str | Integral | None) and not isinstance(time, bool)
    _check(is_column, "a column's name, or its position from 0", time=time)
    time = int(time) if isinstance(time, Integral) else time
    parts = {"train": train, "valid": valid, "test": test}
    given = {
        split: in_memory.sparse_if_adjacency(part, is_declared=format == "matrix")
        for split, part in parts.items()
        if part is not None or split == "train"
    }
    train, shares = given["train"], _take_shares(given)
    _refuse_dates_as_splits(given)
    if is_pyg(train):
        others = columns, types, featurized, partitions, nodes, features, display_name, format
        if any(other is not None for other in others):
            raise InputError(
                "A torch_geometric object brings its own nodes, types and features. Pass it alone, or with valid=, "
                "test=, time= or directed=."
            )
        with task("The import") as job:
            arrays, facts = gather_pyg(given, shares, directed, time, job.folder.inputs)
            return Graph._imported(job, Import("import_pyg", calls.import_pyg, arrays, facts, cap))
    are_separators = isinstance(featurized, Mapping) and all(isinstance(s, str) and s for s in featurized.values())
    _check(featurized is None or are_separators, 'a dict of separators, such as {"item": " "}', featurized=featurized)
    text = checked_options(header=header, delimiter=delimiter, comment=comment, quotes=quotes, encoding=encoding)
    options: EdgeOptions = {
        "columns": _checked_columns(columns),
        "types": _checked_types(types),
        "featurized": dict(featurized or {}),
        "partitions": None if partitions is None else whole_number("partitions", partitions, 1),
        "shares": shares,
        "name": "",
        "directed": directed,
        "display_name": display_name,
        "format": None if is_sparse(train) else format,
        "time": time,
        "keeps_reverses": directed is True,
    }
    _check((options["partitions"] or 1) <= MOST_PARTITIONS, f"at most {MOST_PARTITIONS}", partitions=partitions)
    if in_memory.is_networkx(train):
        nodes = train if nodes is None else nodes
        options["directed"] = train.is_directed() if directed is None else directed
    chosen = options["columns"] or {}
    by_position = isinstance(chosen, list) or any(isinstance(column, int) for column in (time, *chosen.values()))
    with task("The import") as job:
        files = {
            split: in_memory.gather_edges(part, split, job.folder.inputs, text, by_position, time)
            for split, part in given.items()
        }
        files["nodes"] = [] if nodes is None else [in_memory.gather_nodes(nodes, job.folder.inputs)]
        files["features"] = gather_features(features, job.folder.inputs)
        options["name"] = sources.name_of(files["train"][0])
        return Graph._imported(job, Import("import", calls.import_edges, files, options, cap))


def _take_shares(given: Json) -> dict[str, float]:
    shares = {split: float(given.pop(split)) for split in ("valid", "test") if isinstance(given.get(split), Real)}
    if not all(share >= 0 for share in shares.values()) or not sum(shares.values()) < 1:
        raise InputError(f"Shares to hold out must not be negative, and must add up to less than 1. Got {shares}.")
    return {split: share for split, share in shares.items() if share}


def _refuse_dates_as_splits(given: Json) -> None:
    for split in given.keys() - {"train"}:
        part = given[split]
        looks_like_date = isinstance(part, str) and re.fullmatch(r"\d{4}-\d\d(-\d\d([ T][\d:]+)?)?", part)
        if isinstance(part, date) or (looks_like_date and not Path(part).exists()):
            raise InputError(
                f"{split}= takes edges or a share, and no date. To cut at {part}, give the earlier rows as train and "
                f"the later as {split}=. Or pass a share such as {split}=0.1, which with time= is the latest edges."
            )


def _checked_columns(columns: Any) -> object:
    if isinstance(columns, Mapping) and all(isinstance(column, str | int) for column in columns.values()):
        return dict(columns)
    if isinstance(columns, list | tuple) and all(isinstance(column, str | int | None) for column in columns):
        return list(columns)
    _check(columns is None, 'a list such as ["head", "tail", "weight"], or a dict by role', columns=columns)
    return None


def _checked_types(types: Any) -> Json | list[str] | str | None:
    if isinstance(types, list | tuple) and len(types) == 2 and all(isinstance(end, str) and end for end in types):
        return list(types)
    wanted = 'a pair such as ("user", "item"), a dict of pairs, or a column'
    _check(isinstance(types, Mapping | str | None), wanted, types=types)
    return types if isinstance(types, str) else in_memory.checked_types(types)


def _check(is_valid: object, wanted: str, **argument: object) -> None:
    if not is_valid:
        ((name, value),) = argument.items()
        shown = f"This {type(value).__name__} as {name}=" if "\n" in repr(value) else f"{name}={value!r}"
        raise InputError(f"{shown} must be {wanted}.")
