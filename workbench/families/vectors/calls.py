"""What the kernel asks of workers about vectors that were made elsewhere."""

from typing import NotRequired, TypedDict

from workbench.data.calls import Files
from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker

ColumnKey = str | int  # a column's name, or its position from 0


class VectorOptions(TypedDict):
    name: str
    names: ColumnKey | None  # the column that has them; False numbers the rows
    key: ColumnKey | list[ColumnKey] | None
    model: NotRequired[dict[str, str]]  # if the source is one of our models: the fields of its `ModelFiles`


@in_worker("importer")
def import_vectors(files: Files, options: VectorOptions, output: Output) -> None:
    """The roles of the files are "vectors", "names", "metadata", and "rows" for a table that came with the vectors."""
