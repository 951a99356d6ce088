"""Queries about imported data of any kind."""

from pathlib import Path

import pyarrow as pa

from workbench.data import calls
from workbench.data.worker.named import NamedData


@calls.find_names.implementation
def find_names(data: Path, names: list[calls.PlainName]) -> pa.Table:
    named = NamedData(data)
    entities = named.find(names)
    return pa.table({"type": named.type_column(entities), "name": named.names.take(entities)})
