"""The public readers. Each works in a worker, and reuses an earlier import of the same content and options."""

import codecs
import hashlib
import json
import sys
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from workbench import home
from workbench.checksums import find_damage, publish_once
from workbench.errors import InputError, suggest
from workbench.files import Json, check_disk, partial_name, remove
from workbench.graphs import sources
from workbench.graphs.graph import Graph
from workbench.graphs.layout import DEFAULT_TYPE, MOST_PARTITIONS, GraphFolder
from workbench.jobs.errands import errand, finish
from workbench.jobs.job import Job, Request
from workbench.units import parse_memory, whole_number

# Raise this when a reader would make something else of the same input, so that old imports are not reused.
READER_VERSION = 1


def read_edges(
    train: Any,
    *,
    valid: Any = None,
    test: Any = None,
    columns: Sequence[str | int | None] | Mapping[str, str | int] | None = None,
    types: Mapping[str, tuple[str, str]] | None = None,
    featurized: Mapping[str, str] | None = None,
    partitions: int | None = None,
    nodes: Any = None,
    features: Any = None,
    header: bool | None = None,
    delimiter: str | None = None,
    comment: str | None = None,
    quotes: bool = True,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> Graph:
    """Import an edge list. Display the graph to see how it was read.

    train: a file (text, Parquet or xlsx; plain or compressed), a glob, a list of files, a DataFrame, a list of
        tuples, a NetworkX graph, a sparse matrix or a torch_geometric Data object.
    valid, test: the same, or a share of `train` to hold out, such as 0.05.
    columns: the role of each column, as in ["head", "tail", "weight"], or {"head": "from", "tail": "to"}.
    types: each relation's head and tail types, as in {"buys": ("user", "item")}.
    featurized: types whose names are bags of features, with the separator, as in {"item": " "}.
    partitions: how many parts to cut the entities into. By default each run takes as few as fit its memory.
    nodes: a table whose first column names entities. Its other columns colour the map, and `label` and `split`
        serve node classification.
    features: a row of numbers for each row of `nodes`, as .mtx, .npy, a table, an array or a sparse matrix. A table
        whose first column names the nodes may be in any order.
    header, delimiter, comment, quotes, encoding: how text is written, where that is not to be detected.
    memory: a cap for the import, such as "2GB".
    """
    cap = parse_memory(memory)
    if hasattr(train, "edge_index") or hasattr(train, "edge_index_dict"):
        from workbench.graphs.learning import read_pyg

        if any(other is not None for other in (valid, test, columns, types, partitions, nodes, features)):
            raise InputError("A torch_geometric object brings its own nodes, features and splits. Pass it alone.")
        return read_pyg(train, cap)
    given = {"train": train, **{split: part for split, part in (("valid", valid), ("test", test)) if part is not None}}
    options: Json = {
        "columns": _checked_columns(columns),
        "types": checked_types(types),
        "featurized": _checked_featurized(featurized, types),
        "partitions": _checked_partitions(partitions),
        "shares": _take_shares(given),
        "text": _checked_text(header, delimiter, comment, quotes, encoding),
    }
    if nodes is None and (networkx := sys.modules.get("networkx")) and isinstance(train, networkx.Graph):
        nodes = train
    with errand("import", "The import") as job:
        splits = {split: sources.gather(part, split, job.folder.inputs) for split, part in given.items()}
        node_files = [sources.gather_one(nodes, "nodes", job.folder.inputs)] if nodes is not None else []
        matrices = [sources.gather_matrix(features, "features", job.folder.inputs)] if features is not None else []
        options["name"] = sources.name_of(splits["train"][0])
        params = {
            "splits": splits,
            "nodes": next(iter(node_files), None),
            "features": next(iter(matrices), None),
            "options": options,
        }
        graph = Graph(import_once(job, "graphs", params, {**splits, "nodes": node_files, "features": matrices}, cap))
    warn_of_doubts(graph)
    return graph


def import_once(job: Job, area: str, params: Json, files: dict[str, list[Json]], cap: int | None) -> Path:
    """The folder named after these files' content and `params["options"]`. The job makes it, or mends it."""
    content = {role: [(source["label"], source["digest"]) for source in group] for role, group in files.items()}
    identity = json.dumps([READER_VERSION, job.manifest["kind"], content, params["options"]])
    target = home.area(area) / hashlib.sha256(identity.encode()).hexdigest()[:20]
    is_new, graph = not target.is_dir(), GraphFolder(target / "graph" if area == "models" else target)
    if not (is_new or graph.find_damage() or find_damage(target)):
        return target
    size = sum(source["size"] for group in files.values() for source in group)
    check_disk(target.parent, size, "This import", "set WORKBENCH_HOME to a folder on another disk")
    # A damaged import, which runs may need, is touched only once its successor is known to be good.
    staged, made = str(partial_name(target)), target if is_new else partial_name(target)
    job.start(Request({**params, "staged": staged, "target": str(made)}, memory=cap, scratch=[staged]))
    finish(job, "Nothing was imported, and your files are untouched.", takes_memory=True)
    for source in (source for group in files.values() for source in group if sources.has_changed(source)):
        remove(made)
        raise InputError(f"{source['label']} changed while it was being read. Try again once it is complete.")
    if not is_new:
        publish_once(made, target)
    return target


def warn_of_doubts(data: Any) -> None:
    for doubt in data._folder.manifest["report"]["doubts"]:
        warnings.warn(doubt, stacklevel=3)


def _take_shares(given: Json) -> dict[str, float]:
    shares = {split: float(given.pop(split)) for split in ("valid", "test") if isinstance(given.get(split), Real)}
    if not all(share >= 0 for share in shares.values()) or not sum(shares.values()) < 1:
        raise InputError(f"Shares to hold out must not be negative, and must add up to less than 1. Got {shares}.")
    return {split: share for split, share in shares.items() if share}


def _checked_columns(columns: object) -> object:
    if isinstance(columns, Mapping) and all(isinstance(column, str | int) for column in columns.values()):
        return dict(columns)
    if isinstance(columns, list | tuple) and all(isinstance(column, str | int | None) for column in columns):
        return list(columns)
    if columns is not None:
        raise InputError(f'columns={columns!r} must be a list such as ["head", "tail", "weight"], or a dict by role.')
    return None


def checked_types(types: object) -> Json | None:
    if types is None:
        return None
    pairs = types.values() if isinstance(types, Mapping) else [None]
    if not isinstance(types, Mapping) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs):
        raise InputError('types= must give each relation its head and tail types, as in {"buys": ("user", "item")}.')
    return {str(relation): [str(end) for end in ends] for relation, ends in types.items()} or None


def _checked_featurized(featurized: object, types: Mapping[str, tuple[str, str]] | None) -> Json:
    if featurized is None:
        return {}
    if not isinstance(featurized, Mapping) or not all(isinstance(s, str) and s for s in featurized.values()):
        raise InputError('featurized= must give each such type the separator of its features, as in {"item": " "}.')
    known = sorted({end for ends in (types or {}).values() for end in ends}) or [DEFAULT_TYPE]
    for name in featurized.keys() - set(known):
        raise InputError(f"featurized= names the type {name!r}, which types= does not. {suggest(name, known)}")
    return dict(featurized)


def _checked_partitions(partitions: object) -> int | None:
    if partitions is None:
        return None
    count = whole_number("partitions", partitions, 1)
    if count > MOST_PARTITIONS:
        raise InputError(f"partitions={count} is over the limit of {MOST_PARTITIONS}.")
    return count


def _checked_text(header: object, delimiter: object, comment: object, quotes: object, encoding: str | None) -> Json:
    if not isinstance(header, bool | None) or not isinstance(quotes, bool):
        raise InputError(f"header= and quotes= are True or False, and they are {header!r} and {quotes!r}.")
    if delimiter is not None and not (isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n'):
        raise InputError(f'delimiter={delimiter!r} must be one character. " " stands for any run of spaces and tabs.')
    if not isinstance(comment, str | None):
        raise InputError(f'comment={comment!r} must be the text that starts a comment line, or "" for none.')
    try:
        encoding = encoding and codecs.lookup(encoding).name
    except (LookupError, TypeError):
        raise InputError(f'encoding={encoding!r} is not known. Examples are "utf-8", "cp1252" and "utf-16".') from None
    return {"header": header, "delimiter": delimiter, "comment": comment, "quotes": quotes, "encoding": encoding}
