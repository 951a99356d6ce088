"""`wb.read_vectors`: vectors that were made elsewhere become a model."""

import warnings
from typing import Any

from workbench.data.importing import Import
from workbench.families.vectors import calls
from workbench.families.vectors.inputs import gather
from workbench.families.vectors.model import VectorModel, VectorRows
from workbench.io.options import checked_options
from workbench.jobs.tasks import task
from workbench.models.model import MANIFEST
from workbench.store.checksums import find_damage
from workbench.units import parse_memory


def read_vectors(
    source: Any,
    *,
    names: Any = None,
    metadata: Any = None,
    key: Any = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    memory: str | int | None = None,
) -> VectorModel:
    """Read vectors that were made elsewhere, as a model to map, cluster, search and compare. Display it for its map.

    source: an array, a tensor, a table in memory or a dict; gensim's vectors; an AnnData; a model or any of its
        exports; or a file: word2vec (text or binary), GloVe, .npy, .npz, HDF5, .h5ad, or a table of any kind.
    names: one for each row, as a list or a file of lines; or the column that has them; or False, to number the rows
        from 0. By default they are the source's own, or else those in `metadata`, or else numbers.
    metadata: a table with a column of names, or a `wb.table`. Its other columns colour the map and title the clusters.
    key: where the vectors are, if the source has more: an entry of `obsm`, an array in an .npz or HDF5 file, or a
        table's columns, as a list, a span such as "1 to 784", or the start of their names.
    header: whether the source's first row has column names.
    delimiter: the text between two fields of the source. " " stands for any run of blanks.
    encoding: that of all the text files, such as "cp1251". UTF-8, UTF-16 and Western European text need none.
    memory: a cap for the import, such as "2GB". The vectors need not fit in it.

    >>> mine = wb.read_vectors([[1, 0], [0.9, 0.1], [0, 1]], names=["cat", "lion", "oak"])
    >>> mine.neighbors("cat", k=1)["name"].tolist()
    ['lion']
    """
    cap = parse_memory(memory)
    table_options = checked_options(header=header, delimiter=delimiter, encoding=encoding)
    with task("The import") as job:
        files, options = gather(source, names, metadata, key, table_options, job.folder.inputs)
        order = Import("import_vectors", calls.import_vectors, files, options, cap)
        folder = order.run(job, VectorRows._area, lambda path: find_damage(path, [MANIFEST, "vectors.npy", "graph"]))
    model = VectorModel(folder / "graph", folder, folder, options["name"])
    for text in model.data._warnings:
        warnings.warn(text, stacklevel=2)
    return model
