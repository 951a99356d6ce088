"""Hand the arrays of a torch_geometric Data or HeteroData object to a worker. This imports neither it nor torch."""

from pathlib import Path
from typing import Any

from workbench.data.calls import Files
from workbench.data.layout import DEFAULT_TYPE
from workbench.errors import InputError
from workbench.graphs.calls import PygOptions
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.io import sources
from workbench.io.source import Source
from workbench.loaded import is_instance, is_sparse

OF_NODES = ("x", "y", "train_mask", "val_mask", "valid_mask", "test_mask")
OF_HELD_OUT = ("edge_label_index", "edge_label", "pos_edge_label_index")  # as RandomLinkSplit leaves them


def is_pyg(given: Any) -> bool:
    if is_instance(given, "torch_geometric.data", "Dataset"):
        raise InputError(f"This {type(given).__name__} is a data set of graphs. Give one of them, such as dataset[0].")
    if is_instance(given, "torch_geometric.data", "TemporalData"):
        raise InputError(
            'Give a TemporalData as pd.DataFrame({"src": it.src, "dst": it.dst, "t": it.t}), with time="t".'
        )
    if isinstance(given, list | tuple) and given and hasattr(type(given[0]), "edge_stores"):
        raise InputError(
            "Give one torch_geometric object as the graph. For the three that RandomLinkSplit returns, call "
            "wb.read_edges(train, valid=valid, test=test)."
        )
    return hasattr(type(given), "edge_stores")


def gather_pyg(
    given: dict[str, Any], shares: dict[str, float], directed: bool | None, time: Any, inputs: Path
) -> tuple[Files, PygOptions]:
    """Write the arrays of the object for each split into `inputs`. The `entry` of a file says whose array it is."""
    data = given["train"]
    nodes, edges = _stores(data)
    if not edges:
        raise InputError(f"The {type(data).__name__} object has no edge_index. Give it one of shape [2, edges].")
    of_edges = ["edge_index"] if _is_hetero(data) else ["edge_index", "edge_attr", "edge_type"]
    files: Files = {}

    def add(role: str, entry: str, name: str, store: Any) -> None:
        if name in store:
            label = f"data[{entry}].{name}" if _is_hetero(data) else f"data.{name}"
            source = _staged(store[name], label, inputs / f"{role}-{len(files.get(role, []))}")
            files.setdefault(role, []).append({**source, "entry": entry, "label": label})

    inputs.mkdir(exist_ok=True)
    for type_, store in nodes.items():
        for name in OF_NODES:
            add(name, repr(type_), name, store)
    for triplet, store in edges.items():
        for name in of_edges:
            add(name, repr(triplet), name, store)
        if time is not None:
            add("time", repr(triplet), str(time), store)
    for split in given.keys() - {"train"}:
        held_out = _stores(given[split])[1] if is_pyg(given[split]) else {}
        if not any(name in store for store in held_out.values() for name in OF_HELD_OUT):
            raise InputError(
                f"Beside a torch_geometric object, {split}= takes a share such as 0.1, or an object with an "
                "edge_label_index, as RandomLinkSplit makes it."
            )
        for triplet, store in held_out.items():
            for name in OF_HELD_OUT:
                add(f"{split} {name}", repr(triplet), name, store)
    options: PygOptions = {
        "name": "HeteroData" if _is_hetero(data) else "Data",
        "counts": {type_: _declared_count(store) for type_, store in nodes.items()},
        "triplets": [list(triplet) for triplet in edges],
        "unread": sorted(set(data.keys()) - {*OF_NODES, *of_edges, "num_nodes", time}),
        "shares": shares,
        "directed": directed,
        "time": time,
    }
    return dict(sorted(files.items())), options


def _is_hetero(data: Any) -> bool:
    return hasattr(type(data), "to_homogeneous")


def _stores(data: Any) -> tuple[dict[str, Any], dict[tuple[str, str, str], Any]]:
    """Return the attributes of each type of node, and of each (head type, relation, tail type) that has edges."""
    if not _is_hetero(data):
        edges = {(DEFAULT_TYPE, DEFAULT_RELATION, DEFAULT_TYPE): data} if "edge_index" in data else {}
        return {DEFAULT_TYPE: data}, edges
    if lacking := [triplet for triplet, store in data.edge_items() if len(store) and "edge_index" not in store]:
        raise InputError(f"data[{lacking[0]}] has no edge_index. Give it one of shape [2, edges].")
    edges = {triplet: store for triplet, store in data.edge_items() if len(store)}
    nodes = dict(data.node_items())
    return nodes | {type_: {} for head, _, tail in edges for type_ in (head, tail) if type_ not in nodes}, edges


def _declared_count(store: Any) -> int | None:
    """Return a type's number of nodes, unless torch_geometric would have to guess it from the edges, and warn."""
    is_known = any(name in store for name in ("num_nodes", "x", "pos", "node_id", "n_id"))
    return int(store.num_nodes) if is_known else None


def _staged(value: Any, label: str, folder: Path) -> Source:
    """Write a tensor or an array to a file. Sparse features stay sparse."""
    from workbench.slicing import as_numpy

    if label.endswith(".x") and "sparse" in str(getattr(value, "layout", "")) and value.ndim == 2:
        from scipy.sparse import coo_array

        entries = value.detach().cpu().to_sparse_coo().coalesce()
        value = coo_array((entries.values().float().numpy(), entries.indices().numpy()), tuple(value.shape))
    elif hasattr(value, "to_dense") and not label.endswith("_index"):  # an EdgeIndex would become a matrix
        value = value.to_dense()
    if not is_sparse(value) and (value := as_numpy(value)).dtype.kind not in "biuf":
        remedy = (
            'Convert it with .astype("int64").' if value.dtype.kind in "mM" else "Give classes their numbers from 0."
        )
        raise InputError(f"{label} must hold numbers, and holds {value.dtype}. {remedy}")
    return sources.gather_matrix(value, "array", folder)
