"""Read the file that a user gives as `features=`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from workbench.data.worker.writer import DataParts
from workbench.errors import InputError
from workbench.graphs.worker.readers.features import row_blocks
from workbench.io.worker.dialect import is_number
from workbench.io.worker.file_kinds import open_table
from workbench.io.worker.keyed import NAME_TITLES
from workbench.io.worker.matrices import read_matrix_market
from workbench.io.worker.numbers import as_numbers
from workbench.io.worker.splits import WORDS
from workbench.io.worker.streams import first_lines
from workbench.io.worker.table import Row, Table
from workbench.io.worker.text import TextOptions
from workbench.store.files import Json

ROWS_AT_ONCE = 10_000
NO_FEATURES = {"label", "split"}  # the titles of what a GNN predicts, and of its split


def read_features(
    source: Json, encoding: str | None, names: pa.Array, scratch: Path
) -> tuple[Iterable[np.ndarray] | sparse.sparray, np.ndarray | None]:
    """The rows and, if the file names them, the place of each among `names`, or -1."""
    path, label = Path(source["path"]), source["label"]
    with path.open("rb") as file:
        start = file.read(6)
    try:
        if path.suffix == ".npz":
            return sparse.load_npz(path), None
        if start.startswith(b"\x93NUMPY"):
            return (block.astype(np.float32) for block in row_blocks(np.load(path, mmap_mode="r"))), None
    except (ValueError, KeyError, OSError) as error:
        raise InputError(f"{label} is not a whole array of numbers ({error}). Save it again.") from None
    if any("matrixmarket" in line.lower() for line in first_lines(path, encoding)[:1]):
        return read_matrix_market(source, encoding), None
    table = open_table(source, options := TextOptions(encoding=encoding), _is_header, scratch)
    if not table.sample:
        raise InputError(f"{label} has no rows of features.")
    used = [index for index in range(table.width) if any(row[index] for row in table.sample)]
    is_named = not all(is_number(row[used[0]]) for row in table.sample)
    if not is_named and not (table.header and table.header[used[0]].lower() in {*NAME_TITLES, "index"}):
        return _numbers(table, _features_among(table, used)), None
    listed = pa.concat_arrays([block.columns[0] for block in table.blocks(used[:1])]).cast(names.type)
    places = pc.index_in(listed, names).fill_null(-1).to_numpy()
    rows = _numbers(open_table(source, options, _is_header, scratch), _features_among(table, used[1:]))
    if table.header and not table.header[used[0]] and not is_named:  # the row numbers that pandas or R wrote
        return rows, None
    if len(lacking := np.setdiff1d(np.arange(len(names)), places)):
        raise InputError(
            f"{label} has no row for {len(lacking):,} nodes, such as {names[lacking[0]].as_py()!r}. Add them."
        )
    return rows, places


def read_model(source: Json, graph: DataParts) -> tuple[Iterator[np.ndarray], np.ndarray]:
    """As `read_features`, for a model's Parquet export. Types must match too, if both sides have them."""
    file = pq.ParquetFile(source["path"])
    titles, names = file.schema_arrow.names, graph.names.cast(pa.string())
    ours, theirs = names, file.read(["name"])["name"].combine_chunks().cast(pa.string())
    if "type" in titles and len(graph.type_names) > 1:
        types = pa.array(np.repeat(graph.type_names, list(map(sum, graph.partitioning.sizes))), pa.string())
        own = file.read(["type"])["type"].combine_chunks()
        ours, theirs = (pc.binary_join_element_wise(*pair, ":") for pair in ((types, names), (own, theirs)))
    rows = pc.index_in(ours, theirs).fill_null(-1).to_numpy()
    if len(lacking := np.flatnonzero(rows < 0)):
        raise InputError(
            f"The model in features= has no vector for {len(lacking):,} of the {len(rows):,} nodes, such as "
            f"{ours[lacking[0]].as_py()!r}; its own are named like {theirs[0].as_py()!r}. Give a model that has them "
            "all, such as one that was trained on these edges with the same nodes=."
        )
    places = pc.index_in(theirs, ours).fill_null(-1).to_numpy()
    if not len(rows) == len(np.unique(rows)) == np.count_nonzero(places >= 0):
        raise InputError(
            "Entities of several types share a name, and only one of the graph and the model in features= has types. "
            "Read both with the same types=."
        )
    batches = file.iter_batches(ROWS_AT_ONCE, columns=[title for title in titles if title.isdigit()])
    return (np.asarray(batch.to_tensor()) for batch in batches), places


def _is_header(first: Row, body: list[Row]) -> bool:
    filled = [cell for cell in first if cell]
    is_counting = len(filled) > 2 and filled == [str(index) for index in range(len(filled))]  # pandas' own names
    return is_counting or first[0].lower() in NAME_TITLES - {""} or not all(map(is_number, filled[1:] or filled))


def _features_among(table: Table, columns: list[int]) -> list[int]:
    """Without the label and the split, which are there when one table serves as `nodes=` too."""

    def is_feature(index: int) -> bool:
        is_split = all(row[index].lower() in WORDS for row in table.sample if row[index])
        return not is_split and not (table.header and table.header[index].lower() in NO_FEATURES)

    if not (features := list(filter(is_feature, columns))):
        raise InputError(f"{table.label} has no features: names, the label and the split are none. Add some columns.")
    return features


def _numbers(table: Table, used: list[int]) -> Iterator[np.ndarray]:
    for block in table.blocks(used):
        values = as_numbers(table, pa.concat_arrays(block.columns), np.tile(block.places, len(used)), "the feature")
        yield values.reshape(len(used), -1).T
