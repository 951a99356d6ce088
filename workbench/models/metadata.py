"""The metadata of a model's entities: the imported columns, then the user's labels. For kernels and workers alike."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from workbench.data.layout import LABEL_PREFIX, DataFolder
from workbench.errors import InputError, suggest
from workbench.io.column_types import Column, infer_type, with_type
from workbench.models.labels import Labels, keys_of
from workbench.store.checksums import checked

if TYPE_CHECKING:
    import pandas as pd


class Metadata:
    """The columns as they are now. Each is read when it is asked for, with a row for each entity, in stored order."""

    def __init__(self, labels: Labels) -> None:
        self._data = DataFolder(labels.data)
        self.own = labels.read()
        self.columns: list[str] = [*self._data.manifest["labels"], *self.own]

    def text(self, column: str) -> pa.Array:
        """Return a column as it is stored: as text, with null where an entity has no value."""
        if column not in self.columns:
            remedy = suggest(column, self.columns) if self.columns else "It has none. Add one with model.set_labels."
            raise InputError(f"The data has no column {column!r}. {remedy}")
        return self.own[column].at(self.keys()) if column in self.own else self._read(LABEL_PREFIX + column)

    def type_of(self, column: str) -> str:
        """Return the name of a column's type, as in `column_types`."""
        if column in self.own:
            return self.own[column].type
        return self._data.manifest["label_types"].get(column) or infer_type(self.text(column))

    def typed(self, column: str) -> pa.Array:
        """Return a column in its own type."""
        return with_type(self.text(column), self.type_of(column))

    def keys(self) -> pa.Array:
        """Return what each entity's labels are filed under."""
        index = self.index()
        return keys_of(index["name"], index.get("type"))

    def index(self) -> dict[str, pa.Array]:
        """Return each entity's `type`, if there are several, and its `name`."""
        names, data = self._read("name"), self._data
        if not data.is_typed:
            return {"name": names}
        return {"type": pa.array(data.type_names).take(np.repeat(range(len(data.counts)), data.counts)), "name": names}

    def source_order(self) -> np.ndarray:
        """Return all entities in the order of `model.vectors()`."""
        return np.argsort(self._read("position").to_numpy())

    def frame(self, columns: list[str] | None = None, entities: np.ndarray | None = None) -> "pd.DataFrame":
        """Return these columns of these entities, indexed by name. None stands for all."""
        import pandas as pd

        def rows_of(column: pa.Array) -> pd.Series:
            return as_pandas(column if entities is None else column.take(entities))

        index = pd.DataFrame({name: rows_of(column) for name, column in self.index().items()})
        wanted = self.columns if columns is None else columns
        frame = pd.DataFrame({name: rows_of(self.typed(name)) for name in wanted}, index.index, copy=False)
        frame.columns = pd.Index(list(frame))  # of text, even if there are none
        return frame.set_axis(index.set_index(list(index)).index)

    def _read(self, name: str) -> pa.Array:
        with pq.ParquetFile(checked(self._data.entities_file)) as file:
            return file.read([name], use_threads=False)[name].combine_chunks()


def as_pandas(column: Column) -> "pd.Series":
    """Convert a column. Whole numbers and truth values stay so, even if some are missing."""
    import pandas as pd

    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()} if column.null_count else {}
    return column.to_pandas(use_threads=False, types_mapper=nullable.get)
