"""The jobs that export a model. Vectors are written block by block, and the target appears only once it is complete."""

import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.data.worker.named import NamedData
from workbench.errors import InputError
from workbench.graphs.worker.named import open_data
from workbench.io.column_types import with_type
from workbench.io.worker.formulas import as_field
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.labels import keys_of
from workbench.models.worker.export_metadata import exported_columns, labels_of, write_hdf5_columns, write_sprite
from workbench.models.worker.queries import open_vectors
from workbench.store.checksums import check_folder, checked, seal, was_stored
from workbench.store.files import copy_folder, start_private

VALUES_AT_ONCE = 1_000_000
METADATA_ROWS_AT_ONCE = 250_000
PROJECTOR_CONFIG = """embeddings {
  tensor_name: "embedding"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
%s}
"""
SPRITE_CONFIG = """  sprite {
    image_path: "sprite.png"
    single_image_dim: %d
    single_image_dim: %d
  }
"""
Columns = dict[str, pa.Array]


@calls.export.implementation
def export(writer: str, model: ModelFiles, output: Output) -> None:
    """Write a model in one format. `writer` names the function that does it, as "module:function"."""
    this_job().phase("writing")
    start_private(output.staged, output.target)
    resolve_name(writer)(model, output.staged)
    output.publish()


@calls.copy_model.implementation
def copy_model(model: ModelFiles, own: list[str], shared: list[str], data: list[str], output: Output) -> None:
    """Copy a model with its data into a folder that `wb.open_model` can open."""
    copy_parts(model, own, shared, data, output.staged)
    seal(output.staged)  # writes the checksums
    output.publish()


def copy_parts(
    model: ModelFiles, checkpoint_files: list[str], run_files: list[str], data_files: list[str], staged: Path
) -> None:
    """Copy a model's files and its data into `staged`. The lists name the files that it needs from each folder.

    The copy gets new checksums, so each file is first checked against its old one.
    """
    check_folder(model.data, data_files)
    paths = [checked(model.folder / name) for name in checkpoint_files]
    for name in run_files:
        path = checked(model.root / name)
        if path.parent == model.root:  # a file in a subfolder is only checked here
            paths.append(path)
    copy_folder(model.data, staged / "graph")
    labels_of(model).export(staged / "graph")
    features = model.root / "inputs" / "features"
    if was_stored(features):
        copy_folder(checked(features), staged / "inputs" / "features")
    for path in paths:
        shutil.copyfile(path, staged / path.name)


def _key_names(model: ModelFiles) -> list[str]:
    return ["name", "type"] if open_data(model.data).is_typed else ["name"]


def _blocks(model: ModelFiles, metadata: Columns | None = None) -> Iterator[tuple[Columns, np.ndarray]]:
    """Yield blocks of vectors, each with its key columns: `name`, `type` if there are several, and any `metadata`."""
    data, stored = open_vectors(model)
    step = max(1, VALUES_AT_ONCE // stored.dim)
    for start in range(0, data.num_entities, step):
        span = range(start, min(data.num_entities, start + step))
        keys = {"name": data.names[span.start : span.stop]}
        if data.is_typed:
            keys["type"] = data.type_column(np.asarray(span))
        keys |= {name: column[span.start : span.stop] for name, column in (metadata or {}).items()}
        yield keys, stored.vectors(span)
        this_job().advance(span.stop, data.num_entities, "entities")


def _as_text(vectors: np.ndarray, separator: str) -> list[str]:
    """Return each vector as text, with each number in the fewest digits that read back as the same float32."""
    numbers = pa.array(vectors.reshape(-1)).cast(pa.string())
    row_bounds = np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(row_bounds, numbers), separator).to_pylist()


def _text_rows(
    model: ModelFiles, separator: str, metadata: Columns | None = None
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each entity's keys, as `_blocks` gives them, and its vector as text."""
    for keys, vectors in _blocks(model, metadata):
        key_rows = zip(*(column.to_pylist() for column in keys.values()), strict=True)
        yield from zip(key_rows, _as_text(vectors, separator), strict=True)


def write_tsv(model: ModelFiles, path: Path) -> None:
    """Write a line for each entity. Only a file with metadata has a header."""
    dimensions = [f"dim_{index}" for index in range(open_vectors(model)[1].dim)]
    columns = exported_columns(model, {*_key_names(model), *dimensions})
    metadata = {name: texts.fill_null("") for name, (texts, _) in columns.items()}
    with path.open("w", encoding="utf-8", newline="\n") as file:
        if metadata:
            file.write("\t".join(map(as_field, [*_key_names(model), *metadata, *dimensions])) + "\n")
        for keys, numbers in _text_rows(model, "\t", metadata):
            file.write("\t".join([*map(as_field, keys), numbers]) + "\n")


def write_word2vec(model: ModelFiles, path: Path) -> None:
    """Write word2vec's text format. It ends a word at its first space, so spaces in names become underscores."""
    data, stored = open_vectors(model)
    _check_words_stay_distinct(data)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{len(data.names)} {stored.dim}\n")
        for keys, numbers in _text_rows(model, " "):
            type_and_name = ":".join(reversed(keys))
            word = re.sub(r"[\t\n\f\r ]", "_", type_and_name)
            file.write(f"{word} {numbers}\n")


def _check_words_stay_distinct(data: NamedData) -> None:
    words = pc.replace_substring_regex(data.names, r"\s", "_")
    if words.equals(data.names):
        return
    for type_ in range(len(data.type_names)):
        words_of_type = words.slice(data.starts[type_], data.counts[type_])
        if pc.count_distinct(words_of_type).as_py() < len(words_of_type):
            raise InputError(
                "Some names differ only by spaces and underscores, which word2vec text cannot tell apart. Use .tsv."
            )


def write_parquet(model: ModelFiles, path: Path) -> None:
    writer = None  # made from the first block's schema
    columns = exported_columns(model, {*_key_names(model), *map(str, range(open_vectors(model)[1].dim))})
    for keys, vectors in _blocks(model, {name: with_type(*column) for name, column in columns.items()}):
        dimensions = {str(index): column for index, column in enumerate(vectors.T)}
        table = pa.table({**keys, **dimensions})
        if writer is None:
            writer = pq.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table)
    assert writer
    writer.close()


def write_hdf5(model: ModelFiles, path: Path) -> None:
    """Write the datasets `vectors` and `names`, `types` if there are several, and the group `metadata`."""
    count = open_data(model.data).num_entities
    start = 0
    with h5py.File(path, "w", locking=False) as file:
        for keys, vectors in _blocks(model):
            rows = slice(start, start + len(vectors))
            file.require_dataset("vectors", (count, vectors.shape[1]), np.float32)[rows] = vectors
            for name, column in keys.items():
                file.require_dataset(f"{name}s", (count,), h5py.string_dtype())[rows] = column.to_pylist()
            start = rows.stop
        write_hdf5_columns(file, exported_columns(model, _key_names(model)))


def write_projector(model: ModelFiles, folder: Path) -> None:
    """Write a folder for TensorBoard's Embedding Projector."""
    data = open_data(model.data)
    own = labels_of(model).read()
    folder.mkdir()
    with (folder / "vectors.tsv").open("w", encoding="utf-8", newline="\n") as file:
        for _, vectors in _blocks(model):
            file.writelines(f"{line}\n" for line in _as_text(vectors, "\t"))
    with (folder / "metadata.tsv").open("w", encoding="utf-8", newline="\n") as file:
        for start in range(0, data.num_entities, METADATA_ROWS_AT_ONCE):
            table = data.describe(np.arange(start, min(data.num_entities, start + METADATA_ROWS_AT_ONCE)))
            keys = keys_of(table["name"], table["type"] if data.is_typed else None)
            for name, column in own.items():
                table = table.append_column(name, column.at(keys))
            if start == 0:
                file.write(_metadata_line(table.column_names))
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            file.writelines(map(_metadata_line, rows))
    side = write_sprite(data, folder / "sprite.png") if data.manifest["images"] else None
    (folder / "projector_config.pbtxt").write_text(PROJECTOR_CONFIG % (SPRITE_CONFIG % (side, side) if side else ""))


def _metadata_line(values: Iterable[object]) -> str:
    """Join values with tabs. The Projector knows no quotes, so tabs and line ends within a value become spaces."""
    texts = ("" if value is None else str(value) for value in values)
    return "\t".join(re.sub(r"[\t\r\n]", " ", text) for text in texts) + "\n"
