"""The export job. Vectors go out block by block, and the target appears only once it is whole."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.errors import InputError
from workbench.graphs.worker.named import open_data
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import check_folder, checked, seal, was_stored
from workbench.store.files import copy_folder, start_private

FLOATS_AT_ONCE = 1_000_000


@calls.export.implementation
def export(writer: str, model: ModelFiles, output: Output) -> None:
    this_job().phase("writing")
    start_private(output.staged, output.target)
    resolve_name(writer)(model, output.staged)
    output.publish()


@calls.copy_model.implementation
def copy_model(model: ModelFiles, own: list[str], shared: list[str], data: list[str], output: Output) -> None:
    copy_parts(model, own, shared, data, output.staged)
    seal(output.staged)
    output.publish()


def copy_parts(model: ModelFiles, own: list[str], shared: list[str], data: list[str], staged: Path) -> None:
    """The copy is sealed anew, so what is copied must be known to be whole. The lists name the files that it needs."""
    check_folder(model.data, data)
    parts = [checked(model.folder / name) for name in own]
    parts += [path for name in shared if (path := checked(model.root / name)).parent == model.root]
    copy_folder(model.data, staged / "graph")
    if was_stored(features := model.root / "inputs" / "features"):
        copy_folder(checked(features), staged / "inputs" / "features")
    for path in parts:
        shutil.copyfile(path, staged / path.name)


def _blocks(model: ModelFiles) -> Iterator[tuple[dict[str, pa.Array], np.ndarray]]:
    """Names, with types where there are several, and their vectors."""
    data, stored = open_vectors(model)
    for start in range(0, data.num_entities, rows := max(1, FLOATS_AT_ONCE // stored.dim)):
        span = range(start, min(data.num_entities, start + rows))
        types = {"type": data.type_column(np.asarray(span))} if data.is_typed else {}
        yield {"name": data.names[span.start : span.stop], **types}, stored.vectors(span)
        this_job().advance(span.stop, data.num_entities, "entities")


def _lines(vectors: np.ndarray, separator: str) -> list[str]:
    """Each number in the fewest digits that read back as the same float32."""
    text = pa.array(vectors.reshape(-1)).cast(pa.string())
    rows = pa.ListArray.from_arrays(np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32), text)
    return pc.binary_join(rows, separator).to_pylist()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if re.search(r'[\t\r\n"]', name) else name


def write_tsv(model: ModelFiles, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for keys, vectors in _blocks(model):
            for *cells, numbers in zip(*(key.to_pylist() for key in keys.values()), _lines(vectors, "\t"), strict=True):
                file.write("\t".join([*map(_quoted, cells), numbers]) + "\n")


def write_word2vec(model: ModelFiles, path: Path) -> None:
    """The format ends a word at its first space, so spaces in names become underscores."""
    data, stored = open_vectors(model)
    names = data.names
    words = pc.replace_substring_regex(names, r"\s", "_")
    for type_ in range(len(data.type_names)):
        own = words.slice(data.starts[type_], data.counts[type_])
        if not words.equals(names) and pc.count_distinct(own).as_py() < len(own):
            raise InputError(
                "Some names differ only by spaces and underscores, which word2vec text cannot tell apart. Use .tsv."
            )
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{len(names)} {stored.dim}\n")
        for keys, vectors in _blocks(model):
            for *cells, numbers in zip(*(key.to_pylist() for key in keys.values()), _lines(vectors, " "), strict=True):
                word = re.sub(r"[\t\n\f\r ]", "_", ":".join(reversed(cells)))
                file.write(f"{word} {numbers}\n")


def write_parquet(model: ModelFiles, path: Path) -> None:
    writer = None
    for keys, vectors in _blocks(model):
        table = pa.table({**keys, **{str(index): column for index, column in enumerate(vectors.T)}})
        writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table)
    assert writer
    writer.close()


def write_hdf5(model: ModelFiles, path: Path) -> None:
    count, start = open_data(model.data).num_entities, 0
    with h5py.File(path, "w", locking=False) as file:
        for keys, vectors in _blocks(model):
            rows = slice(start, start := start + len(vectors))
            file.require_dataset("vectors", (count, vectors.shape[1]), np.float32)[rows] = vectors
            for name, key in keys.items():
                file.require_dataset(f"{name}s", (count,), h5py.string_dtype())[rows] = key.to_pylist()


def write_projector(model: ModelFiles, folder: Path) -> None:
    data = open_data(model.data)
    folder.mkdir()
    with (
        (folder / "vectors.tsv").open("w", encoding="utf-8", newline="\n") as numbers,
        (folder / "metadata.tsv").open("w", encoding="utf-8", newline="\n") as metadata,
    ):
        for _, vectors in _blocks(model):
            numbers.writelines(f"{line}\n" for line in _lines(vectors, "\t"))
        for start in range(0, data.num_entities, 250_000):
            table = data.describe(np.arange(start, min(data.num_entities, start + 250_000)))
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            for row in [table.column_names, *rows] if start == 0 else rows:
                metadata.write("\t".join(re.sub(r"[\t\r\n]", " ", "" if c is None else str(c)) for c in row) + "\n")
    paths = '  tensor_path: "vectors.tsv"\n  metadata_path: "metadata.tsv"\n'
    config = f'embeddings {{\n  tensor_name: "embedding"\n{paths}}}\n'
    (folder / "projector_config.pbtxt").write_text(config)
