"""The record of one input file. The kernel makes it, in `sources`, and a worker reads the file by it."""

from typing import Any, NotRequired, TypedDict

from workbench.io.options import TableOptions


class Source(TypedDict):
    path: str
    label: str  # how messages name it
    size: int
    stamp: Any  # by which a change to the file is noticed
    digest: str
    options: TableOptions  # what the user said about it
    argument: NotRequired[str]  # of a side table: the reader's argument that it came in, such as "nodes"
    given: NotRequired[str]  # of a side table that is a file: its path as the user wrote it
    entry: NotRequired[str]  # of a side table that came in a dict, as in features={"paper": ...}: its key
    entries: NotRequired[dict[str, tuple[str | None, TableOptions]]]  # the `given` and `options` of all in that dict
    form: NotRequired[str]  # what it was in memory, such as "DataFrame". The file is then our own copy
    shape: NotRequired[list[int]]  # of a sparse matrix in memory, of which the file has only the entries
    column_types: NotRequired[dict[str, str]]  # see `column_types`
    shards: NotRequired[list["Source"]]  # of a table in several Parquet or Arrow files. `path` is then the first's
