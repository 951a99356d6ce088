"""The handle of a trained embedding. It holds paths; workers do the arithmetic."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.display import Displayable, views
from workbench.embedding.settings import read_settings
from workbench.errors import InputError, suggest
from workbench.files import Json, PathLike, new_file, new_folder
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench.graphs.readers import read_edges
from workbench.jobs import queries
from workbench.jobs.errands import run_errand, write_in_worker
from workbench.jobs.job import Request
from workbench.units import counted, whole_number

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Name = str | int | tuple[str, str | int]
FOLDER_FORMATS = ("workbench", "pbg", "projector")
FILE_FORMATS = {
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".txt": "word2vec",
    ".vec": "word2vec",
}


class Model(Displayable):
    """A trained graph embedding. Wherever a name goes, `(type, name)` goes too."""

    def __init__(self, graph: Path, folder: Path, holdout: Path, name: str) -> None:
        self._graph, self._settings, self._name = GraphFolder(graph), read_settings(folder), name
        self._paths, self._holdout = {"graph": graph, "model": folder}, holdout

    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """Rank each edge's head and tail among all entities, leaving out other known answers.

        Gives `mrr`, `mean_rank`, `hits@1`, `hits@3` and `hits@10` over `count` edges, of which `unseen` name an
        entity that had no training edge. `data` is another Graph, or anything that `wb.read_edges` takes; its
        edges that name something unknown to the model cannot be ranked, and are counted as `skipped`.
        """
        params = {**self._where, "holdout": str(self._holdout), "split": split, "data": None}
        if data is not None:
            if not isinstance(data, Graph):
                data, params["split"] = read_edges(data), "train"
            params["data"] = str(data._folder.path)
        return run_errand("evaluate", "The evaluation", Request(params))

    def vectors(self, names: Iterable[Name] | Name | None = None, *, type: str | None = None) -> "pd.DataFrame":
        """A row for each name, or for every entity (of one `type`), indexed by name."""
        is_one = isinstance(names, str | int) or (isinstance(names, tuple) and self._is_typed_name(names))
        wanted = None if names is None else [_plain(name) for name in ([names] if is_one else names)]  # type: ignore[union-attr]
        frame = queries.ask_table("vectors", **self._where, names=wanted, type_=type)
        frame = frame.set_index(["type", "name"] if "type" in frame else "name")
        return frame.set_axis(range(frame.shape[1]), axis=1)

    def neighbors(self, name: Name, k: int = 10, *, type: str | None = None) -> "pd.DataFrame":
        """The `k` nearest entities of the same type, or of `type`, as `name` and `score`.

        The score is the cosine, or minus the distance for a model that compares by distance.
        """
        return queries.ask_table("neighbors", **self._where, name=_plain(name), k=whole_number("k", k, 1), type_=type)

    def predict(
        self,
        *,
        head: Name | None = None,
        relation: str | None = None,
        tail: Name | None = None,
        k: int = 10,
        known: bool = False,
    ) -> "pd.DataFrame":
        """The `k` likeliest tails of `head`, or heads of `tail`, as `name` and `score`.

        Edges that the graph has, in any split, are left out. With `known=True` they stay, marked in a column.
        """
        if (head is None) == (tail is None):
            raise InputError("Give head= to predict tails, or tail= to predict heads, and not both.")
        return queries.ask_table(
            "predict",
            **self._where,
            name=_plain(tail if head is None else head),
            relation=None if relation is None else str(relation),
            side="head" if head is None else "tail",
            k=whole_number("k", k, 1),
            known=bool(known),
        )

    def score(self, triples: Any, *, side: str = "tail") -> "np.ndarray":
        """The score of each (head, relation, tail): the one that ranks tails or, with `side="head"`, heads."""
        if side not in ("head", "tail"):
            raise InputError(f'side={side!r} must be "head" or "tail".')
        return queries.ask_table("score", **self._where, triples=_triples(triples), side=side)["score"].to_numpy(
            copy=True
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
        return write_in_worker("export", target, {**self._where, "holdout": str(self._holdout), "format": format})

    def __repr__(self) -> str:
        entities = counted(self._graph.num_entities, "entity", "entities")
        return f"Model {self._name!r}: {entities} in {self._settings.dim} dimensions"

    @property
    def _where(self) -> Json:
        if not self._paths["model"].is_dir():
            raise InputError(f"{self._paths['model']} is gone: the model's run was deleted, or its folder was moved.")
        return {key: str(path) for key, path in self._paths.items()}

    def _is_typed_name(self, pair: tuple[Any, ...]) -> bool:
        return len(pair) == 2 and self._graph.is_typed and pair[0] in self._graph.type_names


def _plain(name: object) -> str | list[str]:
    """Names are text, so the number 7 stands for "7"."""
    if isinstance(name, tuple | list):
        if len(name) != 2:
            raise InputError(f"{name!r} is not a name. Give a name, or (type, name).")
        return [str(part) for part in name]
    return str(name)


def _triples(triples: Any) -> list[list[Any]]:
    if hasattr(triples, "columns"):
        named = [column for column in ("head", "relation", "tail") if column in triples.columns]
        triples = (triples[named] if {"head", "tail"} <= set(named) else triples).itertuples(index=False)
    elif isinstance(triples, tuple | list) and triples and isinstance(triples[0], str):
        triples = [triples]
    rows = []
    for row in triples if isinstance(triples, Iterable) else [triples]:
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) not in (2, 3):
            raise InputError(f"{row!r} is not a triple. Give a list of (head, relation, tail), or a DataFrame.")
        rows.append([_plain(row[0]), str(row[1]) if len(row) == 3 else None, _plain(row[-1])])
    return rows
