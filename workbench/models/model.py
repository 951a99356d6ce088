"""What every trained model offers. A handle holds paths; workers do the arithmetic."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.data.calls import PlainName
from workbench.display import Displayable, views
from workbench.errors import InputError, suggest
from workbench.jobs import queries
from workbench.jobs.calls import Output
from workbench.jobs.remote import Call
from workbench.jobs.tasks import write_in_worker
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.family import Family, Format, installed, stored_family
from workbench.store import home, leases
from workbench.store.checksums import checked
from workbench.store.files import Json, PathLike, new_folder, read_manifest, stamp_of, write_json
from workbench.store.user_files import ImportedFrom, writing
from workbench.units import counted, whole_number

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
MANIFEST = "model.json"
EXPORT = "export"  # as a writer of users' files
Name = str | int | tuple[str, str | int]
WRITERS = "workbench.models.worker.export:write_"
VECTOR_FORMATS = {
    "projector": Format(f"{WRITERS}projector"),
    "tsv": Format(f"{WRITERS}tsv", (".tsv",)),
    "parquet": Format(f"{WRITERS}parquet", (".parquet",)),
    "hdf5": Format(f"{WRITERS}hdf5", (".h5", ".hdf5")),
    "word2vec": Format(f"{WRITERS}word2vec", (".txt", ".vec")),
}


def write_model_manifest(folder: Path, family: str, settings: Json, **more: object) -> None:
    write_json(folder / MANIFEST, {"format": FORMAT, "family": family, "settings": settings, **more})


def read_model_manifest(folder: Path) -> Json:
    manifest = read_manifest(folder / MANIFEST, FORMAT)
    checked(folder / MANIFEST)
    return manifest


def family_of(data: Path, manifest: Json) -> Family:
    return stored_family("model", manifest["family"], data, manifest.get("package"))


def model_at(data: Path, folder: Path, root: Path, name: str) -> "Model":
    return family_of(data, read_model_manifest(folder)).model(data, folder, root, name)


class Model(Displayable):
    """A trained model, from `run.result()` or `open_model`.

    Wherever a name goes, `(type, name)` or a unique display name goes too. A family of your own may use this class as
    it is, or subclass it.

    graph, folder, beside, name: the folders of its data, of its checkpoint and of its run; and what it is called.

    >>> isinstance(run.result(), wb.Model), model.settings["dim"]
    (True, 8)
    """

    def __init__(self, graph: Path, folder: Path, beside: Path, name: str) -> None:
        self._paths, self._beside, self._name = {"graph": graph, "model": folder}, beside, name
        leases.hold(graph, self)
        self._manifest = read_model_manifest(folder)

    def __getstate__(self) -> Json:
        return {name: vars(self)[name] for name in ("_paths", "_beside", "_name", "_manifest")}

    def __setstate__(self, state: Json) -> None:
        self._paths = {role: home.followed(path) for role, path in state["_paths"].items()}
        self._beside, self._name, self._manifest = home.followed(state["_beside"]), state["_name"], state["_manifest"]
        leases.hold(self._paths["graph"], self)

    @cached_property
    def family(self) -> Family:
        """The kind of model that this is."""
        return family_of(self._paths["graph"], self._manifest)

    @cached_property
    def data(self) -> Any:
        """What it was trained on."""
        return self.family.data(self._paths["graph"])

    @property
    def settings(self) -> Json:
        """All that it was trained with."""
        return dict(self._manifest["settings"])

    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """A dict of metrics. By default, those that the kept epoch reported, such as `valid_r2`.

        split: "train", "valid" or "test".
        data: other data to judge, where the family can.

        >>> "mrr" in model.evaluate("valid")
        True
        """
        reported = [(*name.partition("_"), value) for name, value in self._manifest.get("metrics", {}).items()]
        if data is not None:
            raise InputError(f"A model of the family {self.family.name!r} cannot judge other data. Leave data= out.")
        if not (found := {name: value for own, _, name, value in reported if own == split and name}):
            splits = dict.fromkeys(own for own, _, name, _ in reported if name)
            raise InputError(f"Training reported no figure for the split {split!r}. {suggest(split, splits)}")
        return found

    def vectors(self, names: Iterable[Name] | Name | None = None, *, type: str | None = None) -> "pd.DataFrame":
        """A DataFrame of vectors, indexed by name, in the order of any node table.

        For all of a graph with several types, the index is `(type, name)`.

        names: one or several; by default all.
        type: the entity type to take them from.

        >>> model.vectors(["n1", "n2"]).shape
        (2, 8)
        """
        frame = queries.ask_frame(calls.vectors(self._vectors, self._plain_names(names), type))
        frame.columns = range(frame.shape[1])  # in place, since set_axis would copy the vectors
        return frame

    def neighbors(self, name: Name, k: int = 10, *, type: str | None = None) -> "pd.DataFrame":
        """The nearest entities, as `name` and `score`: the cosine, or minus the distance if it compares by distance.

        Data that was read with `display_name=` adds a column of that name.

        name: the entity to start from.
        k: how many.
        type: the type to look among; by default its own.

        >>> list(model.neighbors("n1", k=3).columns)
        ['name', 'score']
        """
        return queries.ask_frame(calls.neighbors(self._vectors, plain_name(name), whole_number("k", k, 1), type))

    def clusters(self, k: int | None = None) -> "pd.Series":
        """Each entity's cluster, found from the vectors alone: a categorical Series by name, whose values are titles.

        A title is a label that explains the cluster, else the words that set its names or texts apart, else its most
        central members; for cells, it has marker genes. If types share a name, the index is `(type, name)`.

        k: how many clusters; by default as many as the vectors' neighbourhoods suggest.

        >>> len(model.clusters(4).cat.categories)
        4
        """
        from workbench.models.clusters import clusters_of

        return clusters_of(self._vectors, self._written, k)

    def map(self, points: int | str | None = None, *, color: Any = None) -> Any:
        """An `EmbeddingMap`: the interactive map of the entities, with the clusters' titles over them.

        points: how many to show, or "all". By default all, up to a million.
        color: the title of a column, such as "cluster" or "trust"; a Series by name; or a list with a value for each
            row of `vectors()`.

        >>> view = model.map(color="degree")
        >>> view.close()
        """
        return views().model_map(self, points, color)

    @property
    def selection(self) -> "pd.DataFrame":
        """The points that were last selected on any map of this model, or on its run's dashboard."""
        return views("workbench_widgets.map.selections").latest(self._beside, "model")

    def compare(self, other: "Model", k: int = 15) -> Any:
        """Two linked maps of this model and another, and the `table` of what moved, with the most moved first.

        Names are matched, and dimensions may differ. The table is indexed by name. Its `overlap` is the share of a
        name's nearest neighbours that are the same in both, and `nearest` and `nearest_in_other` are the very nearest.

        other: any model.
        k: how many neighbours.

        >>> view = model.compare(wb.read_vectors(-model.vectors()))
        >>> float(view.table["overlap"].min())
        1.0
        """
        if not isinstance(other, Model):
            remedy = "its result()" if hasattr(other, "result") else "wb.read_vectors(...) of it"
            raise InputError(f"compare takes a model, and got a {type(other).__name__}. Pass {remedy}.")
        return views("workbench_widgets.map.comparison_view").Comparison(self, other, k)

    def export(self, path: PathLike, *, format: str | None = None) -> Path:
        """Write the model, and return the path. A file that was read as an input is never replaced.

        path: with no suffix, a folder that `wb.open_model` opens. A .tsv, .parquet, .h5 or .txt (word2vec) has the
            vectors. A model of cells can be written as .h5ad, and the motifs of a DNA model as .meme.
        format: in place of the suffix. "projector" is a folder for TensorBoard, and "pbg" for PyTorch-BigGraph.

        >>> model.export("vectors.tsv").name
        'vectors.tsv'
        """
        suffix, offered = Path(os.fspath(path)).suffix.lower(), {**VECTOR_FORMATS, **self.family.exports}
        formats = {name: own for family in installed() for name, own in family.exports.items()} | offered
        by_suffix = {ending: name for name, own in formats.items() for ending in own.suffixes}
        if format is None and suffix[1:].isalpha() and suffix not in by_suffix:
            usable = (ending for ending, name in by_suffix.items() if name in offered)
            raise InputError(
                f"Cannot tell what to write as {suffix!r}. Use one of {', '.join(usable)}, "
                'or no suffix (or format="workbench") for the whole model.'
            )
        if (format := format or by_suffix.get(suffix, "workbench")) == "workbench":
            return write_in_worker("The export", new_folder(path), self._exporter())
        if format not in formats:
            raise InputError(f"format={format!r} is not known. {suggest(format, ['workbench', *formats])}")
        if format not in offered:
            raise InputError(formats[format].refusal)
        if not formats[format].suffixes:
            return self._write(new_folder(path), format, formats[format].writer)
        labels = (file["label"] for file in self.data._folder.manifest["report"]["files"])
        file_names = {label.rpartition(": ")[2] for label in labels}  # in a study, a label starts with its source's key
        with writing(path, EXPORT, ImportedFrom(self.data.path, file_names)) as target:
            return self._write(target, format, formats[format].writer)

    def file(self, name: str) -> Path:
        """The path of a file of the kept epoch, once it is known to be whole.

        name: one of those that its family lists as `files`.

        >>> model.file("relations.npy").suffix
        '.npy'
        """
        if name not in self.family.files:
            raise InputError(f"This model keeps no file {name!r}. {suggest(name, self.family.files)}")
        return checked(self._files.folder / name)

    def __repr__(self) -> str:
        return f"Model {self._name!r}: vectors of {counted(self.data._folder.num_entities, 'row')}"

    @property
    def _files(self) -> ModelFiles:
        if not self._paths["model"].is_dir():
            raise InputError(f"{self._paths['model']} is gone: the model's run was deleted, or its folder was moved.")
        return ModelFiles(self._paths["graph"], self._paths["model"], self._beside, self.family.reader)

    @property
    def _vectors(self) -> ModelFiles:
        """As `_files`, for the folder that has the vectors."""
        return self._files

    @property
    def _written(self) -> list[int]:
        """Part of the key of what is cached about it, since an export may be written again."""
        return stamp_of(checked(self._files.folder / MANIFEST))

    def _exporter(self) -> Callable[[Output], Call[None]]:
        """The call that writes the whole model."""
        parts = [MANIFEST, *self._own_files()], self._shared_files(), self.data._files()
        return partial(calls.copy_model, self._files, *parts)

    def _write(self, target: Path, format: str, writer: str) -> Path:
        files = self._vectors if format in VECTOR_FORMATS else self._files
        return write_in_worker("The export", target, partial(calls.export, writer, files))

    def _sets_apart(self, points: "pd.DataFrame") -> list[str]:
        """What its family can say of some points of a map, beyond what their columns show."""
        return []

    def _own_files(self) -> list[str]:
        """What it needs of its checkpoint."""
        return self.family._model_files

    def _shared_files(self) -> list[str]:
        """What it needs of the files that all epochs of a run share."""
        return []

    def _plain_names(self, names: Any) -> list[PlainName] | None:
        is_one = isinstance(names, str | int) or (isinstance(names, tuple) and self._is_typed_name(names))
        return None if names is None else [plain_name(name) for name in ([names] if is_one else names)]

    def _is_typed_name(self, pair: tuple[Any, ...]) -> bool:
        return len(pair) == 2 and self.data._folder.is_typed and pair[0] in self.data._folder.type_names


def plain_name(name: object) -> PlainName:
    """Names are text, so the number 7 stands for "7"."""
    if getattr(name, "ndim", 0) or (isinstance(name, tuple | list) and len(name) != 2):
        raise InputError(f"{name!r:.80} is not a name. Give a name, or (type, name).")
    if isinstance(name, tuple | list):
        return [str(part) for part in name]
    return str(name)
