"""What every trained model offers. A handle holds paths; workers do the arithmetic."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench import home
from workbench.checksums import checked
from workbench.display import Displayable, views
from workbench.errors import InputError, suggest
from workbench.files import Json, PathLike, new_file, new_folder, read_json, read_manifest, write_json
from workbench.graphs.layout import GraphFolder
from workbench.jobs import queries
from workbench.jobs.errands import write_in_worker
from workbench.units import whole_number

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
MANIFEST = "model.json"
Name = str | int | tuple[str, str | int]
FOLDER_FORMATS = ("workbench", "pbg", "projector")
FILE_FORMATS = {
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".h5ad": "h5ad",
    ".txt": "word2vec",
    ".vec": "word2vec",
}


def write_model_manifest(folder: Path, family: str, settings: Json) -> None:
    write_json(folder / MANIFEST, {"format": FORMAT, "family": family, "settings": settings})


def read_model_manifest(folder: Path) -> Json:
    manifest = read_manifest(folder / MANIFEST, FORMAT)
    checked(folder / MANIFEST)
    return manifest


def model_files(folder: Path) -> list[Path]:
    """Those of a checkpoint's files that the model needs. The others serve resuming alone."""
    is_embedding = read_json(folder / MANIFEST).get("family") == "embedding"
    names = ("vectors.npy", "relations.npy", "globals.npy") if is_embedding else ("weights.npz",)
    return [folder / name for name in (MANIFEST, *names)]


class Model(Displayable, ABC):
    """A trained model. Wherever a name goes, `(type, name)` goes too."""

    def __init__(self, graph: Path, folder: Path, beside: Path, name: str) -> None:
        """`beside` is the run's folder or the export's, which has what all epochs share."""
        self._graph, self._beside, self._name = GraphFolder(graph), beside, name
        self._paths, self._manifest = {"graph": graph, "model": folder}, read_model_manifest(folder)

    def __setstate__(self, state: Json) -> None:
        paths = {role: home.followed(path) for role, path in state["_paths"].items()}
        vars(self).update(state, _paths=paths, _beside=home.followed(state["_beside"]))

    @abstractmethod
    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """The metrics that apply, on a split of the model's own data or of `data`."""

    def vectors(self, names: Iterable[Name] | Name | None = None, *, type: str | None = None) -> "pd.DataFrame":
        """A row for each name, or for every entity (of one `type`), indexed by name."""
        frame = queries.ask_table("vectors", **self._vectors_at, names=self._plain_names(names), type_=type)
        frame = frame.set_index(["type", "name"] if "type" in frame else "name")
        return frame.set_axis(range(frame.shape[1]), axis=1)

    def neighbors(self, name: Name, k: int = 10, *, type: str | None = None) -> "pd.DataFrame":
        """The `k` nearest entities of the same type, or of `type`, as `name` and `score`.

        The score is the cosine, or minus the distance for a model that compares by distance.
        """
        return queries.ask_table(
            "neighbors", **self._vectors_at, name=plain_name(name), k=whole_number("k", k, 1), type_=type
        )

    def map(self, points: int | str = 5000) -> Any:
        """An interactive map of a sample of the entities, or of "all"."""
        return views().model_map(self, points)

    def export(self, path: PathLike, *, format: str | None = None) -> Path:
        """Write the model. With no suffix or `format`, that is a folder that `wb.open_model` opens.

        .tsv, .parquet, .h5 and .txt (word2vec) files hold the vectors. `format="pbg"` writes a folder for
        PyTorch-BigGraph, and `format="projector"` one for TensorBoard's projector.
        """
        suffix = Path(os.fspath(path)).suffix.lower()
        if format is None and suffix[1:].isalpha() and suffix not in FILE_FORMATS:
            raise InputError(
                f"Cannot tell what to write as {suffix!r}. Use one of {', '.join(FILE_FORMATS)} for the vectors, "
                'or no suffix (or format="workbench") for the whole model.'
            )
        format = format or FILE_FORMATS.get(suffix, "workbench")
        if format not in (formats := dict.fromkeys([*FOLDER_FORMATS, *FILE_FORMATS.values()])):
            raise InputError(f"format={format!r} is not known. {suggest(format, formats)}")
        target = new_folder(path) if format in FOLDER_FORMATS else new_file(path)
        if format == "pbg" and self._manifest["family"] != "embedding":
            raise InputError("Only a graph embedding can be written for PyTorch-BigGraph. Export the vectors instead.")
        if format == "h5ad" and not self._graph.is_cells:
            raise InputError(
                "Only a model of cells, from wb.read_cells, can be written as AnnData. Use .h5 or .parquet."
            )
        where = self._where if format == "workbench" else self._vectors_at
        return write_in_worker("export", target, {**where, "beside": str(self._beside), "format": format})

    @property
    def _vectors_at(self) -> Json:
        """As `_where`, for the folder that has the vectors."""
        return self._where

    @property
    def _where(self) -> Json:
        if not self._paths["model"].is_dir():
            raise InputError(f"{self._paths['model']} is gone: the model's run was deleted, or its folder was moved.")
        return {key: str(path) for key, path in self._paths.items()}

    def _plain_names(self, names: Any) -> list[str | list[str]] | None:
        is_one = isinstance(names, str | int) or (isinstance(names, tuple) and self._is_typed_name(names))
        return None if names is None else [plain_name(name) for name in ([names] if is_one else names)]

    def _is_typed_name(self, pair: tuple[Any, ...]) -> bool:
        return len(pair) == 2 and self._graph.is_typed and pair[0] in self._graph.type_names


def plain_name(name: object) -> str | list[str]:
    """Names are text, so the number 7 stands for "7"."""
    if isinstance(name, tuple | list):
        if len(name) != 2:
            raise InputError(f"{name!r} is not a name. Give a name, or (type, name).")
        return [str(part) for part in name]
    return str(name)
