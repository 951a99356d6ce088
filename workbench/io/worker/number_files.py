"""Large CSV files that a program wrote, and that hold nothing but numbers, parsed straight into arrays."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.decoding import BLOCK_BYTES, LONGEST_LINE
from workbench.io.worker.decompression import open_content


def number_blocks(source: Source, dtype: type) -> Iterator[np.ndarray]:
    """Yield the rows in blocks. An empty cell is NaN, or an error among integers. The caller limits the expansion."""
    lines_above, names = 0, list[str]()
    with open_content(Path(source["path"]), source["label"]) as (_, content):
        while text := content.read(BLOCK_BYTES) + content.readline(LONGEST_LINE):
            names = names or list(map(str, range(text.partition(b"\n")[0].count(b",") + 1)))
            conversion = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.from_numpy_dtype(dtype)))
            if np.issubdtype(dtype, np.integer):
                conversion.null_values = []
            try:
                reading = csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False)
                table = csv.read_csv(
                    pa.BufferReader(text), reading, csv.ParseOptions(ignore_empty_lines=False), conversion
                )
            except pa.ArrowInvalid as error:
                row = re.search(r"Row #(\d+): (.*)", str(error))
                line, cause = (lines_above + int(row[1]), row[2]) if row else (lines_above + 1, str(error))
                raise InputError(
                    f"{source['label']}, line {line:,} is malformed ({cause:.200}). Download it again."
                ) from None
            lines_above += len(table)
            yield np.stack([column.to_numpy() for column in table.columns]).T
