"""Small files of every kind, and ways to open them."""

import io
import tarfile
import zipfile

import h5py
import numpy as np
import openpyxl

from workbench.io import sources
from workbench.io.options import checked_options
from workbench.io.worker.tables import Expected, open_table

EDGES = Expected(is_column_name={"source", "target", "weight"}.__contains__)


def written(write):
    """Return the bytes that `write` puts into a file."""
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def tarred(members):
    def write(file):
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    return written(write)


def npy(array):
    return written(lambda file: np.save(file, array))


def hdf5(**dataset):
    def write(file):
        with h5py.File(file, "w") as stored:
            stored.create_dataset("x", **dataset)

    return written(write)


def workbook(rows, edit=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    edit(book.active)
    return written(book.save)


def source_of(content, folder, **options):
    """Return the record of a file with this content, whose name says nothing of its kind."""
    path = folder / "given"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return sources.describe(path, path.name, checked_options(**options))


def table_of(content, folder, **options):
    return open_table(source_of(content, folder, **options), folder, EDGES)


def gathered(given, folder, argument="nodes"):
    return open_table(sources.gather_one(given, argument, folder / "inputs"), folder, EDGES)


def contents(table):
    """Return the header, and then all rows."""
    blocks = table.blocks(range(table.width))
    rows = [list(row) for block in blocks for row in zip(*(one.to_pylist() for one in block.columns), strict=True)]
    return [table.header, *rows]
