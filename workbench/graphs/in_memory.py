"""Turn graphs that are in memory (NetworkX graphs, sparse matrices, adjacency frames) into tables for a worker."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import InputError
from workbench.io import sources, staging
from workbench.io.options import TableOptions
from workbench.io.source import Source
from workbench.loaded import is_instance, is_sparse
from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd


def gather_edges(
    given: Any, split: str, inputs: Path, options: TableOptions, by_position: bool, time: str | int | None
) -> list[Source]:
    """As `sources.gather`, for the edges of a split.

    by_position: `columns=` or `time=` counts the columns, and a DataFrame's index is not among those.
    time: the column of times, which may be the index.
    """
    if is_networkx(given):
        return [_staged(_edge_frame(given), split, "NetworkX graph", inputs, options)]
    if is_sparse(given):
        entries = _staged(_entry_frame(given), split, "matrix", inputs, options)
        return [{**entries, "shape": list(given.shape), "digest": f"{entries['digest']} {given.shape}"}]
    if _is_adjacency_frame(given):
        return sources.gather(given.rename_axis(None), split, inputs, options, with_index=True)
    if staging.is_series(given) or (isinstance(given, Mapping) and not staging.is_dataset_dict(given)):
        raise InputError(
            f"{split}= cannot be a {type(given).__name__}. Give a path, a list of paths, a DataFrame, a list of "
            "tuples, a NetworkX graph or a sparse matrix."
        )
    if staging.is_pandas(given) and isinstance(time, str) and time in given.index.names and time not in given.columns:
        given = given.reset_index(time)
        given = given[[*given.columns[1:], time]]  # so that the other columns keep their positions
    return sources.gather(given, split, inputs, options, with_index=not by_position and _index_may_hold_ends(given))


def gather_nodes(given: Any, inputs: Path) -> Source:
    """As `sources.gather_one`, for `nodes=`, which may be a NetworkX graph."""
    if not is_networkx(given):
        return sources.gather_one(given, "nodes", inputs)
    import pandas as pd

    labels = pd.DataFrame([data for _, data in given.nodes(data=True)], dtype=object)
    frame = pd.concat([pd.DataFrame({"node": list(map(str, given))}), labels], axis=1)
    return _staged(frame, "nodes", "NetworkX graph", inputs, None)


def _edge_frame(graph: Any) -> "pd.DataFrame":
    """Return the edges of a NetworkX graph, with a column for each of their attributes."""
    import pandas as pd

    if len(set(map(str, graph))) < len(graph):
        raise InputError("Two nodes of the NetworkX graph have the same name as text, such as 1 and '1'. Rename one.")
    edges = list(graph.edges(data=True))
    frame = pd.DataFrame([(str(head), str(tail)) for head, tail, _ in edges], columns=["head", "tail"])
    for key in dict.fromkeys(key for *_, data in edges for key in data):
        default = 1 if key == "weight" else None
        frame.insert(frame.shape[1], key, [data.get(key, default) for *_, data in edges], allow_duplicates=True)
    return frame


def checked_types(types: Any) -> Json | None:
    """Return the head and tail types of each relation, as lists of text, or None if there are none."""
    by_relation = {} if types is None else types
    is_dict = isinstance(by_relation, Mapping)
    if not is_dict or not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in by_relation.values()):
        raise InputError('types= must give each relation its head and tail types, as in {"buys": ("user", "item")}.')
    return {str(relation): [str(end) for end in ends] for relation, ends in by_relation.items()} or None


def _staged(frame: "pd.DataFrame", argument: str, form: str, inputs: Path, options: TableOptions | None) -> Source:
    source = sources.gather_one(frame, argument, inputs, options, with_index=False)
    return {**source, "label": f"the {argument} {form}", "form": form}


def is_networkx(given: Any) -> bool:
    return is_instance(given, "networkx", "Graph")


def sparse_if_adjacency(given: Any, is_declared: bool) -> Any:
    """Return a dense adjacency matrix as a sparse one, and anything else as it is.

    An array is one if the user declares it, or if it is square and has too many columns for an edge list.
    """
    if not is_instance(given, "numpy", "ndarray") or given.ndim != 2 or given.dtype.kind not in "biuf":
        return given
    if not is_declared and not len(given) == given.shape[1] > sources.MOST_ARRAY_COLUMNS:
        return given
    from scipy.sparse import coo_array

    return coo_array(given.astype("float32") if given.dtype == "float16" else given)


def _is_adjacency_frame(given: Any) -> bool:
    """Return whether this is a DataFrame whose rows and columns have the same names."""
    if not staging.is_pandas(given):
        return False
    import pandas as pd

    may_be_edge_list = isinstance(given.columns, pd.RangeIndex) and given.shape[1] <= sources.MOST_ARRAY_COLUMNS
    return len(given) > 1 and given.index.equals(given.columns) and not may_be_edge_list


def _index_may_hold_ends(given: Any) -> bool:
    """Return whether a DataFrame's index is as groupby, set_index or pivot leaves it, and no mere id of each row."""
    if not staging.is_pandas(given):
        return False
    index, is_wide = given.index, given.shape[1] > sources.MOST_ARRAY_COLUMNS
    is_named = all(name is not None and name not in given.columns for name in index.names)
    if is_named and (index.nlevels > 1 or not index.is_unique or given.columns.name is not None):
        return is_wide or list(given.columns) != list(range(given.shape[1]))  # else offers would count the columns
    is_of_numbers = all(dtype.kind in "biuf" for dtype in given.dtypes)
    return is_wide and is_of_numbers and (is_named or index.inferred_type == "string")


def _entry_frame(matrix: Any) -> "pd.DataFrame":
    """Return an edge for each entry of a sparse matrix that is not zero."""
    import pandas as pd

    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    weights = {} if (entries.data == 1).all() else {"weight": entries.data}
    return pd.DataFrame({"head": entries.row, "tail": entries.col, **weights})
