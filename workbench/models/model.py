"""What every trained model offers. A handle holds paths; workers do the arithmetic."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.data.calls import PlainName
from workbench.display import Displayable, views
from workbench.errors import InputError, WorkbenchError, suggest
from workbench.jobs import latest_selection, queries
from workbench.jobs.calls import Output
from workbench.jobs.remote import Call
from workbench.jobs.tasks import write_in_worker
from workbench.models import calls
from workbench.models.calls import ModelFiles
from workbench.models.family import Family, Format, installed, stored_family
from workbench.models.labeled import Labeled
from workbench.models.names import plain_name
from workbench.store import home, leases
from workbench.store.checksums import checked
from workbench.store.files import Json, PathLike, new_folder, read_manifest, stamp_of, write_json
from workbench.store.upgrades import upgrade
from workbench.store.user_files import ImportedFrom, writing
from workbench.units import counted, whole_number

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2  # the version of the stored format
MANIFEST = "model.json"
EXPORT = "export"  # the name under which exports are recorded as the writer of a user's file
Name = str | int | tuple[str, str | int]
WRITERS = "workbench.models.worker.export:write_"
VECTOR_FORMATS = {
    "projector": Format(f"{WRITERS}projector"),
    "tsv": Format(f"{WRITERS}tsv", (".tsv",)),
    "parquet": Format(f"{WRITERS}parquet", (".parquet",)),
    "hdf5": Format(f"{WRITERS}hdf5", (".h5", ".hdf5")),
    "word2vec": Format(f"{WRITERS}word2vec", (".txt", ".vec")),
}


def write_model_manifest(folder: Path, family: str, settings: Json, **entries: object) -> None:
    write_json(folder / MANIFEST, {"format": FORMAT, "family": family, "settings": settings, **entries})


def read_model_manifest(folder: Path) -> Json:
    manifest = read_manifest(folder / MANIFEST, FORMAT)
    checked(folder / MANIFEST)
    return manifest


def family_of(data: Path, manifest: Json) -> Family:
    return stored_family("model", manifest["family"], data, manifest["package"])


def model_at(data: Path, folder: Path, root: Path, name: str) -> "Model":
    """Open the model in `folder` with its family's class. `root` is the folder of its run, or of its export."""
    manifest = read_model_manifest(folder)
    return family_of(data, manifest).model._class_for(manifest["settings"])(data, folder, root, name)


class Model(Labeled, Displayable):
    """A trained model, from `run.result()` or `open_model`.

    Wherever a name goes, `(type, name)` or a unique display name goes too. A family of your own may use this class as
    it is, or subclass it.

    graph, folder, beside, name: the folders of its data, of its checkpoint and of its run; and what it is called.

    >>> isinstance(run.result(), wb.Model), model.settings["dim"]
    (True, 8)
    """

    def __init__(self, graph: Path, folder: Path, beside: Path, name: str) -> None:
        self._paths = {"graph": graph, "model": folder}
        self._beside = beside  # the folder of its run or export, which has the files that all epochs share
        self._name = name
        leases.hold(graph, self)  # keeps `wb.clean` from removing it while it is in use
        self._manifest = read_model_manifest(folder)

    @classmethod
    def _class_for(cls, settings: Json) -> type["Model"]:
        """Return the class of a stored model. A family with several kinds of model overrides this."""
        return cls

    def __getstate__(self) -> Json:
        return {name: vars(self)[name] for name in ("_paths", "_beside", "_name", "_manifest")}

    def __setstate__(self, state: Json) -> None:
        self._paths = {role: home.followed(path) for role, path in state["_paths"].items()}
        self._beside = home.followed(state["_beside"])
        self._name = state["_name"]
        self._manifest = upgrade(MANIFEST, state["_manifest"])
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
        """All the settings that it was trained with."""
        return dict(self._manifest["settings"])

    def evaluate(self, split: str = "test", *, data: Any = None) -> dict[str, float]:
        """Return a dict of metrics. By default, those that the kept epoch reported, such as `valid_r2`.

        split: "train", "valid" or "test".
        data: other data to evaluate on, if the family supports that.

        >>> "mrr" in model.evaluate("valid")
        True
        """
        if data is not None:
            raise InputError(
                f"A model of the family {self.family.name!r} cannot be evaluated on other data. Leave data= out."
            )
        by_split: dict[str, dict[str, float]] = {}
        for key, value in self._manifest["metrics"].items():
            prefix, _, metric = key.partition("_")
            if metric:
                by_split.setdefault(prefix, {})[metric] = value
        if not isinstance(split, str) or split not in by_split:
            raise InputError(f"Training reported no metric for the split {split!r}. {suggest(split, by_split)}")
        return by_split[split]

    def vectors(self, names: Iterable[Name] | Name | None = None, *, type: str | None = None) -> "pd.DataFrame":
        """Return a DataFrame of vectors, indexed by name, in the order of any node table.

        For all of a graph with several types, the index is `(type, name)`.

        names: one or several; by default all.
        type: the entity type to take them from.

        >>> model.vectors(["n1", "n2"]).shape
        (2, 8)
        """
        frame = queries.ask_frame(calls.vectors(self._vectors, self._plain_names(names), type))
        frame.columns = range(frame.shape[1])  # in place, since set_axis would copy the vectors
        return frame

    def neighbors(self, name: Any, k: int = 10, *, type: str | None = None, metadata: bool = False) -> "pd.DataFrame":
        """Return the nearest entities, as `name` and `score`: the cosine, or minus the distance if the model uses that.

        Data that was read with `display_name=` adds a column of that name.

        name: the entity to start from, or a vector. A list of names, or a matrix, adds the column `query`.
        k: how many for each.
        type: the type to look among. By default a name's own; for a vector, the cells or else all types.
        metadata: whether to add the neighbours' columns of `model.metadata`.

        >>> list(model.neighbors("n1", k=3).columns)
        ['name', 'score']
        >>> model.neighbors(["n1", "n2"], k=2)["query"].tolist()
        ['n1', 'n1', 'n2', 'n2']
        """
        from workbench.models import searching

        return searching.neighbors(self, name, whole_number("k", k, 1), type, metadata)

    def duplicates(self, threshold: float | None = None) -> "pd.DataFrame":
        """Return the entities that have a near copy: a DataFrame by name with their `group`, the largest first.

        threshold: the least `score` of `neighbors` that makes two entities copies. By default they must be several
            times nearer to each other than to the entities around them.

        >>> wb.read_vectors([[1, 0], [0, 1], [1, 0]], names=["a", "b", "c"]).duplicates()["group"].to_dict()
        {'a': 0, 'c': 0}
        """
        from workbench.models import searching

        return searching.duplicates(self, threshold)

    def suspects(self, column: str) -> "pd.DataFrame":
        """Return the labelled entities, likeliest wrong label first: by name, with `label`, `suggested` and `score`.

        `suggested` is the class that the other entities point to, and `score` is 1 less the probability that they give
        to `label`.

        column: a column of classes in `model.metadata`.

        >>> kinds = {"name": list("abcdefgh"), "kind": list("xxxxyyyx")}
        >>> points = wb.read_vectors([[9, n] for n in range(4)] + [[n, 9] for n in range(4)], metadata=kinds)
        >>> points.suspects("kind")["suggested"].head(1).to_dict()
        {'h': 'y'}
        """
        from workbench.models import classifying

        return classifying.suspects(self, column)

    def classify(self, vectors: Any, column: str) -> "pd.DataFrame":
        """Label new points after this model's own: a DataFrame in their order, with `label` and `confidence`.

        The label is missing where a point is like nothing known. Pass all the points in one call, since a new kind that
        is close to a known one shows only as a group.

        vectors: an array or a DataFrame with a row for each point; or another model in the same space.
        column: a column of classes in `model.metadata`.

        >>> kinds = {"name": list("abcdefgh"), "kind": list("xxxxyyyy")}
        >>> points = wb.read_vectors([[9, n] for n in range(4)] + [[n, 9] for n in range(4)], metadata=kinds)
        >>> points.classify([[1.5, 9], [-9, -9]], "kind")["label"].fillna("unknown").tolist()
        ['y', 'unknown']
        """
        from workbench.models import classifying

        return classifying.classify(self, vectors, column)

    def clusters(self, k: int | None = None) -> "pd.Series":
        """Cluster the vectors, and return each entity's cluster: a categorical Series by name, whose values are titles.

        A title is a label that explains the cluster, else the words that set its names or texts apart, else its most
        central members; for cells, it has marker genes. If types share a name, the index is `(type, name)`.

        k: how many clusters; by default as many as the vectors' neighbourhoods suggest.

        >>> len(model.clusters(4).cat.categories)
        4
        """
        from workbench.models.clusters import clusters_of

        return clusters_of(self._vectors, self._written, k)

    def map(self, points: int | str | None = None, *, color: Any = None) -> Any:
        """Return an `EmbeddingMap`: the interactive map of the entities, with the clusters' titles over them.

        points: how many to show, or "all". By default all, up to a million.
        color: the name of a column, such as "cluster" or "trust"; a Series by name; or a list with a value for each
            row of `vectors()`.

        >>> view = model.map(color="degree")
        >>> view.close()
        """
        return views().model_map(self, points, color)

    @property
    def selection(self) -> "pd.DataFrame":
        """The points that were last selected on any map of this model, or on its run's dashboard."""
        points = latest_selection.read(self._beside)
        if points is None:
            raise WorkbenchError("This model is not on display. Display model.map(), and lasso some points on its map.")
        return points

    def compare(self, other: "Model", k: int = 15) -> Any:
        """Return linked maps of this model and another, with the `table` of what moved, the most moved first.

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
            vectors, and all but the last have `metadata` too. A model of cells can be written as .h5ad, and the
            motifs of a DNA model as .meme.
        format: in place of the suffix. "projector" is a folder for TensorBoard, and "pbg" for PyTorch-BigGraph.

        >>> model.export("vectors.tsv").name
        'vectors.tsv'
        """
        offered = {**VECTOR_FORMATS, **self.family.exports}
        format = _choose_format(path, format, offered)
        if format == "workbench":
            return write_in_worker("The export", new_folder(path), self._exporter())
        writer = offered[format].writer
        is_folder = not offered[format].suffixes
        if is_folder:
            return self._write(new_folder(path), format, writer)
        labels = (file["label"] for file in self.data._folder.manifest["report"]["files"])
        file_names = {label.rpartition(": ")[2] for label in labels}  # in a study, a label starts with its source's key
        with writing(path, EXPORT, ImportedFrom(self.data.path, file_names)) as target:
            return self._write(target, format, writer)

    def file(self, name: str) -> Path:
        """Return the path of a file of the kept epoch, after checking that it is not damaged.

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
        """The files that hold the vectors. A family overrides this if its checkpoints do not."""
        return self._files

    @property
    def _written(self) -> list[int]:
        """The manifest's inode, size and time, for cache keys: an export may be written again at the same path."""
        return stamp_of(checked(self._files.folder / MANIFEST))

    def _exporter(self) -> Callable[[Output], Call[None]]:
        """Return the worker's call that writes the whole model, given where to write it."""
        checkpoint_files = [MANIFEST, *self._own_files()]
        shared_files = self._shared_files()
        data_files = self.data._files()
        return partial(calls.copy_model, self._with_labels(self._files), checkpoint_files, shared_files, data_files)

    def _write(self, target: Path, format: str, writer: str) -> Path:
        files = self._vectors if format in VECTOR_FORMATS else self._files
        return write_in_worker("The export", target, partial(calls.export, writer, self._with_labels(files)))

    def _sets_apart(self, points: "pd.DataFrame") -> list[str]:
        """Return phrases on what sets these points of a map apart, beyond what their columns show."""
        return []

    def _own_files(self) -> list[str]:
        """List the files of its checkpoint that the model needs."""
        return self.family._model_files

    def _shared_files(self) -> list[str]:
        """List the files that the model needs among those that all epochs of a run share."""
        return []

    def _plain_names(self, names: Any) -> list[PlainName] | None:
        """Turn one name or several into a list that can be sent to a worker. None stands for all."""
        if names is None:
            return None
        if isinstance(names, str | int) or (isinstance(names, tuple) and self._is_typed_name(names)):
            return [plain_name(names)]
        return [plain_name(name) for name in names]

    def _is_typed_name(self, pair: tuple[Any, ...]) -> bool:
        return len(pair) == 2 and self.data._folder.is_typed and pair[0] in self.data._folder.type_names


def _choose_format(path: PathLike, format: str | None, offered: dict[str, Format]) -> str:
    """Return "workbench" or one of the `offered` formats, going by the path's suffix if no format is given."""
    suffix = Path(os.fspath(path)).suffix.lower()
    known: dict[str, Format] = {}  # other families' formats too, so that asking for one gets its refusal
    for family in installed():
        known |= family.exports
    known |= offered
    by_suffix = {ending: name for name, entry in known.items() for ending in entry.suffixes}
    if format is None and suffix.removeprefix(".h5").lstrip(".").isalpha() and suffix not in by_suffix:
        usable = (ending for ending, name in by_suffix.items() if name in offered)
        raise InputError(
            f"Cannot tell what to write as {suffix!r}. Use one of {', '.join(usable)}, "
            'or no suffix (or format="workbench") for the whole model.'
        )
    format = format or by_suffix.get(suffix, "workbench")
    if format == "workbench":
        return format
    if format not in known:
        raise InputError(f"format={format!r} is not known. {suggest(format, ['workbench', *known])}")
    if format not in offered:
        raise InputError(known[format].refusal)
    return format
