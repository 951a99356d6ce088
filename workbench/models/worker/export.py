"""The export job. Vectors go out block by block, and the target appears only once it is whole."""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from workbench.checksums import check_folder, checked, seal, was_stored
from workbench.damage import damaged
from workbench.errors import InputError
from workbench.files import Json, publish
from workbench.functions import parcels
from workbench.jobs.context import Context
from workbench.model import model_files, read_model_manifest
from workbench.worker.embedding.pbg_checkpoints import write_checkpoint
from workbench.worker.embedding.stored import StoredModel
from workbench.worker.graphs import pbg_writing
from workbench.worker.graphs.named import NamedGraph
from workbench.worker.vectors import StoredVectors, open_vectors

FLOATS_AT_ONCE = 1_000_000


def work(context: Context) -> Json:
    params = context.params
    staged, target, graph = Path(params["staged"]), Path(params["target"]), NamedGraph(Path(params["graph"]))
    context.phase("writing")
    if "model" not in params:
        config = pbg_writing.write_graph(graph, staged, dynamic=pbg_writing.can_be_dynamic(graph))
        (staged / "config.json").write_text(json.dumps(config, indent=2))
    else:
        WRITERS[params["format"]](Export(context, graph, Path(params["model"])), staged)
    if staged.is_dir() and target.is_dir():
        target.rmdir()  # it is empty
    publish(staged, target)
    return {}


class Export:
    def __init__(self, context: Context, graph: NamedGraph, folder: Path) -> None:
        self.context, self.graph, self.folder = context, graph, folder

    @cached_property
    def model(self) -> StoredVectors:
        return open_vectors(self.graph, self.folder)

    def blocks(self) -> Iterator[tuple[dict[str, pa.Array], np.ndarray]]:
        """Names, with types where there are several, and their vectors."""
        graph, rows = self.graph, max(1, FLOATS_AT_ONCE // self.model.dim)
        for start in range(0, graph.num_entities, rows):
            span = range(start, min(graph.num_entities, start + rows))
            types = (
                {"type": pa.array(graph.type_names).take(graph.types_of(np.asarray(span)))} if graph.is_typed else {}
            )
            yield {"name": graph.names[span.start : span.stop], **types}, self.model.vectors(span)
            self.context.advance(span.stop, graph.num_entities, "entities")


def _lines(vectors: np.ndarray, separator: str) -> list[str]:
    """Each number in the fewest digits that read back as the same float32."""
    text = pa.array(vectors.reshape(-1)).cast(pa.string())
    rows = pa.ListArray.from_arrays(np.arange(0, vectors.size + 1, vectors.shape[1], dtype=np.int32), text)
    return pc.binary_join(rows, separator).to_pylist()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if re.search(r'[\t\r\n"]', name) else name


def write_tsv(export: Export, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for keys, vectors in export.blocks():
            for *cells, numbers in zip(*(key.to_pylist() for key in keys.values()), _lines(vectors, "\t"), strict=True):
                file.write("\t".join([*map(_quoted, cells), numbers]) + "\n")


def write_word2vec(export: Export, path: Path) -> None:
    """The format ends a word at its first space, so spaces in names become underscores."""
    names = export.graph.names
    words = pc.replace_substring_regex(names, r"\s", "_")
    for type_ in range(len(export.graph.type_names)):
        own = words.slice(export.graph.starts[type_], export.graph.counts[type_])
        if not words.equals(names) and pc.count_distinct(own).as_py() < len(own):
            raise InputError(
                "Some names differ only by spaces and underscores, which word2vec text cannot tell apart. Use .tsv."
            )
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{len(names)} {export.model.dim}\n")
        for keys, vectors in export.blocks():
            for *cells, numbers in zip(*(key.to_pylist() for key in keys.values()), _lines(vectors, " "), strict=True):
                word = re.sub(r"[\t\n\f\r ]", "_", ":".join(reversed(cells)))
                file.write(f"{word} {numbers}\n")


def write_parquet(export: Export, path: Path) -> None:
    writer = None
    for keys, vectors in export.blocks():
        table = pa.table({**keys, **{str(index): column for index, column in enumerate(vectors.T)}})
        writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table)
    assert writer
    writer.close()


def write_hdf5(export: Export, path: Path) -> None:
    count, start = export.graph.num_entities, 0
    with h5py.File(path, "w", locking=False) as file:
        for keys, vectors in export.blocks():
            rows = slice(start, start := start + len(vectors))
            file.require_dataset("vectors", (count, vectors.shape[1]), np.float32)[rows] = vectors
            for name, key in keys.items():
                file.require_dataset(f"{name}s", (count,), h5py.string_dtype())[rows] = key.to_pylist()


def write_projector(export: Export, folder: Path) -> None:
    folder.mkdir()
    with (
        (folder / "vectors.tsv").open("w", encoding="utf-8", newline="\n") as numbers,
        (folder / "metadata.tsv").open("w", encoding="utf-8", newline="\n") as metadata,
    ):
        for _, vectors in export.blocks():
            numbers.writelines(f"{line}\n" for line in _lines(vectors, "\t"))
        for start in range(0, export.graph.num_entities, 250_000):
            table = export.graph.describe(np.arange(start, min(export.graph.num_entities, start + 250_000)))
            rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
            for row in [table.column_names, *rows] if start == 0 else rows:
                metadata.write("\t".join(re.sub(r"[\t\r\n]", " ", "" if c is None else str(c)) for c in row) + "\n")
    config = (
        'embeddings {\n  tensor_name: "embedding"\n  tensor_path: "vectors.tsv"\n  metadata_path: "metadata.tsv"\n}\n'
    )
    (folder / "projector_config.pbtxt").write_text(config)


def write_own(export: Export, folder: Path) -> None:
    """A copy, which is sealed anew. So what is copied must be known to be whole."""
    beside, settings = Path(export.context.params["beside"]), read_model_manifest(export.folder)["settings"]
    if bad := export.graph.find_damage():
        raise damaged(bad)
    parts = [*model_files(export.folder), *[beside / "holdout.h5"] * bool(settings.get("holdout"))]
    if settings.get("model") == "custom":
        check_folder(beside / "inputs", parcels.CODE_FILES)
    parts = [checked(path) for path in parts + [beside / "inputs"] * was_stored(beside / "inputs")]
    shutil.copytree(export.graph.path, folder / "graph", copy_function=shutil.copyfile)
    for path in parts:
        if path.is_dir():
            shutil.copytree(path, folder / path.name, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(path, folder / path.name)
    seal(folder)


def write_h5ad(export: Export, path: Path) -> None:
    from workbench.worker.cells.export import write_anndata

    write_anndata(export.graph, export.folder, path)


WRITERS: dict[str, Callable[[Export, Path], None]] = {
    "workbench": write_own,
    "pbg": lambda export, folder: write_checkpoint(StoredModel(export.graph, export.folder), export.graph, folder),
    "projector": write_projector,
    "h5ad": write_h5ad,
    "tsv": write_tsv,
    "parquet": write_parquet,
    "hdf5": write_hdf5,
    "word2vec": write_word2vec,
}
