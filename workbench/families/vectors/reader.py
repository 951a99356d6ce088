"""`wb.read_vectors`: vectors that were made elsewhere become a model."""

import warnings
from typing import Any

from workbench.data.calls import Files
from workbench.data.importing import Import
from workbench.families.vectors import calls
from workbench.families.vectors.inputs import gather
from workbench.families.vectors.model import VectorModel, VectorRows
from workbench.io.options import checked_options
from workbench.jobs.job import Job
from workbench.jobs.tasks import task
from workbench.models.model import MANIFEST
from workbench.store.checksums import find_damage
from workbench.units import parse_memory


def read_vectors(
    source: Any,
    *,
    names: Any = None,
    metadata: Any = None,
    images: Any = None,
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
    images: one for each row, to show on the map: an array or a tensor, grey or in colour; a list of paths, arrays or
        Pillow's images; a dict of those by name; or the name of a column of paths.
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
        if images is not None:
            from workbench.families.vectors.images import gather_images

            options["images"] = gather_images(images, files, job.folder.inputs)
        model = _import(job, files, options, cap)
        if isinstance(images, str) and (stamp := _stamp_if_changed(model, options["images"]["folders"])):
            options["images"]["stamp"] = stamp
            with task("The import") as second_job:
                model = _import(second_job, files, options, cap)
    for text in model.data._warnings:
        warnings.warn(text, stacklevel=2)
    return model


def _import(job: Job, files: Files, options: calls.VectorOptions, cap: int | None) -> VectorModel:
    order = Import("import_vectors", calls.import_vectors, files, options, cap)
    folder = order.run(job, VectorRows._area, lambda path: find_damage(path, [MANIFEST, "vectors.npy", "graph"]))
    return VectorModel(folder / "graph", folder, folder, options["name"])


def _stamp_if_changed(model: VectorModel, folders: list[str]) -> str | None:
    """Return a stamp of the files in a column of paths, if the import was reused and they have changed since."""
    from workbench.families.vectors.images import stamp_of_files
    from workbench.models.metadata import Metadata

    imported, metadata = model.data._folder.manifest["images"], Metadata(model._labels)
    paths = metadata.index()["name"] if imported["column"] is None else metadata.text(imported["column"])
    stamp = stamp_of_files(paths.to_pylist(), folders)
    return None if stamp == imported["stamp"] else stamp
