"""What the kernel asks of workers about vectors that were made elsewhere."""

from typing import NotRequired, TypedDict

from workbench.data.calls import Files
from workbench.jobs.calls import Output
from workbench.jobs.remote import in_worker

ColumnKey = str | int  # a column's name, or its position from 0


class ImageOptions(TypedDict, total=False):
    column: str  # that has their paths. Without it, they are staged in the file "images"
    folders: list[str]  # in which that column's relative paths may start
    stamp: str  # of that column's files, if they have changed since they were first imported
    series: str  # the name of the Series that they were in
    by_name: bool  # whether they were in a dict


class VectorOptions(TypedDict):
    name: str
    names: ColumnKey | None  # the column that has them; False numbers the rows
    key: ColumnKey | list[ColumnKey] | None
    model: NotRequired[dict[str, str]]  # if the source is one of our models: the fields of its `ModelFiles`
    images: NotRequired[ImageOptions]


@in_worker("importer")
def import_vectors(files: Files, options: VectorOptions, output: Output) -> None:
    """The files' roles are "vectors", "names", "metadata", "images", and "rows" for a table that came with them."""
