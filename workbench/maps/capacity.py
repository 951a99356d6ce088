"""How many points of a map fit in the kernel's memory. This is estimated before their table is read."""

from collections import Counter
from collections.abc import Container

import pyarrow.parquet as pq

from workbench.data.layout import DataFolder
from workbench.errors import InputError
from workbench.io.column_types import TEXT, infer_type
from workbench.jobs import queries
from workbench.maps.points import ROWS_AT_ONCE, metadata_types, open_parquet
from workbench.store.checksums import checked
from workbench.units import show_bytes, whole_number

MOST_POINTS = 1_000_000  # unless more are asked for

# What a map takes in the kernel at its peak: its table, its frames, and the copies that are packed for the browser.
BYTES_PER_POINT = 400
BYTES_PER_VALUE = 40  # for each column of each point
COPIES_OF_TEXT = 3


def count_points(points: int | str | None, total: int, point_bytes: int) -> int:
    """Return how many of `total` entities a map gets, for a user's `points=`.

    A number that does not fit is refused. Without a number, the map gets a sample that fits, and its caption says so.
    """
    wanted = min(total, _requested(points, total))
    room = queries.room()
    if wanted * point_bytes <= room:
        return wanted
    fitting = room // point_bytes
    unit = 10 ** (len(str(fitting)) - 1)
    fitting -= fitting % unit  # a round number, so that a small change in free memory gives the same map
    if points is None and fitting:
        return fitting
    remedy = f"Ask for points={fitting} or fewer." if fitting else "Free some memory first."
    raise InputError(
        f"A map of {wanted:,} points would not fit in the kernel: with their metadata they take about "
        f"{show_bytes(wanted * point_bytes)}, and there is room for {show_bytes(room)}. {remedy}"
    )


def _requested(points: int | str | None, total: int) -> int:
    if points is None:
        return MOST_POINTS
    if points == "all":
        return total
    if isinstance(points, str):
        raise InputError(f'points={points!r} must be a number, or "all".')
    return whole_number("points", points, 1)


def bytes_per_point(data: DataFolder, only: Container[str] | None = None) -> int:
    """Estimate the memory that each point of a map of this data takes in the kernel, with all or `only` some columns.

    The length of a column's texts is taken from the data's sample, or from the size of the whole column if that is
    more. Either alone could be far too low: the sample may lack the long texts, and repeated ones are stored once.
    """
    with open_parquet(data.sample_table) as sample:
        names = [name for name in sample.schema_arrow.names if only is None or name in only]
        sample_bytes = _text_bytes(sample, names, data)
        sample_rows = max(1, sample.metadata.num_rows)
    stored_bytes = _stored_bytes(data)
    all_rows = max(1, data.num_entities)
    text = sum(max(size / sample_rows, stored_bytes.get(name, 0) / all_rows) for name, size in sample_bytes.items())
    return BYTES_PER_POINT + BYTES_PER_VALUE * len(names) + round(COPIES_OF_TEXT * text)


def _text_bytes(sample: pq.ParquetFile, names: list[str], data: DataFolder) -> Counter[str]:
    """Return the bytes that the sample has in each of these columns that holds text."""
    types = metadata_types(data, names)
    sizes: Counter[str] = Counter()
    for name in names:
        if types.get(name) in (TEXT, None):
            for batch in sample.iter_batches(ROWS_AT_ONCE, columns=[name], use_threads=False):
                if (types.get(name) or infer_type(batch[name])) == TEXT:
                    sizes[name] += batch.nbytes
    return sizes


def _stored_bytes(data: DataFolder) -> dict[str, int]:
    """Return the uncompressed size of each column, over all the data's entities."""
    metadata = pq.read_metadata(checked(data.entities_file))
    sizes: dict[str, int] = {}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            name = chunk.path_in_schema.removeprefix("label:")
            sizes[name] = sizes.get(name, 0) + chunk.total_uncompressed_size
    return sizes
