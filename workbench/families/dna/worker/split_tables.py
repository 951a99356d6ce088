"""Read the table that a user gives as `split=`."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from workbench.families.dna.worker.splitting import from_columns
from workbench.io.source import Source
from workbench.io.worker.joins import Known, SideRows
from workbench.store.files import Json


def read_split_table(source: Source, names: pa.Array, scratch: Path, report: Json) -> np.ndarray:
    """Return the split of each sequence, from a table that has the sequences' names in one column."""
    side = SideRows(source, Known(names, "sequence"), scratch)
    joined = side.join(side.find_key())
    columns = joined.labels(joined.rows_of(names))
    report["files"].append(joined.account("split"))
    return from_columns(list(columns.values()), source["label"], report)
