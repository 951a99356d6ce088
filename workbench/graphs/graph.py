"""The handle of an imported graph."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.data.dataset import ComputedColumn, Dataset
from workbench.graphs import calls
from workbench.graphs.layout import CSR_PARTS, GraphFolder
from workbench.graphs.periods import period_of
from workbench.jobs import queries
from workbench.jobs.tasks import write_in_worker
from workbench.store.files import Json, PathLike, new_folder
from workbench.units import counted

if TYPE_CHECKING:
    import pandas as pd

MOST_NAMED_RELATIONS = 5


class Graph(Dataset):
    """What the readers of graphs and cells return. Display it to see how it was read.

    path: the folder of a graph that was imported before.

    >>> wb.Graph(graph.path).num_entities
    120
    """

    _area = "graphs"  # the folder of the home that holds graphs
    _key = "splits"  # the manifest's key for what only a graph records
    _unmapped_columns = ()  # maps leave out no entity column, not even `degree`

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        self._folder: GraphFolder = GraphFolder(self.path)

    @property
    def num_entities(self) -> int:
        """The number of entities, of all types."""
        return self._folder.num_entities

    @property
    def num_relations(self) -> int:
        """The number of relations, which is 1 for a plain edge list."""
        return len(self._folder.relation_names)

    @property
    def num_edges(self) -> dict[str, int]:
        """The number of edges in each split that the graph has."""
        return self._folder.num_edges

    @property
    def directed(self) -> bool:
        """False if each edge holds both ways. It is then counted and listed once."""
        return self._folder.directed

    def edges(self, split: str = "train") -> "pd.DataFrame":
        """Return `head`, `relation` and `tail` as text, with any `weight`, `time`, `head_type` and `tail_type`.

        split: "train", "valid" or "test".

        >>> list(graph.edges("test").columns)
        ['head', 'relation', 'tail']
        """
        return queries.ask_frame(calls.edges(self.path, split))

    def export(self, path: PathLike) -> Path:
        """Write the graph into a new folder, in PyTorch-BigGraph's layout.

        path: the folder, which must be new or empty.

        >>> sorted(part.name for part in graph.export("pbg-layout").iterdir())
        ['config.json', 'edges', 'entities']
        """
        return write_in_worker("The export", new_folder(path), partial(calls.export_graph, self.path))

    @property
    def notes(self) -> list[str]:
        """What is worth knowing about a graph before training on it, in sentences."""
        notes = super().notes
        manifest = self._folder.manifest
        if features := manifest.get("features"):
            origin = ", the mean of those of its edges" if features.get("from_edges", False) else ""
            notes.append(f"Each node has {_counted_features(features)}{origin}.")
        elif shapes := manifest["features_by_type"]:
            parts = [f"{name!r} has {_counted_features(shape)}" for name, shape in shapes.items()]
            others = " Other types have none." if len(shapes) < len(self._folder.type_names) else ""
            notes.append(f"Each node of the type {'; of '.join(parts)}.{others}")
        for split, counts in manifest["splits"].items():
            if period := period_of(manifest, split):
                notes.append(f"The {split} edges are {period}.")
            notes += _notes_on_split(split, counts)
        return notes

    @classmethod
    def _computed_map_columns(cls, path: Path, settings: Mapping[str, Any]) -> dict[str, ComputedColumn]:
        """A graph that is trained in several partitions can be coloured by each entity's partition."""
        partitions = settings.get("partitions", 1)
        if partitions > 1:
            return {"partition": GraphFolder(path).cut_into(partitions).partitions_of}
        return {}

    def _summary(self) -> str:
        """Return one sentence on what was read."""
        return self._folder.manifest["report"]["summary"] or self._title()

    def _title(self) -> str:
        edges = ", ".join(f"{count:,} {split}" for split, count in self.num_edges.items())
        sizes = f"{counted(self.num_entities, 'entity', 'entities')}, {counted(self.num_relations, 'relation')}"
        return f"Graph {self.name!r}: {sizes}; edges: {edges}"

    def _files(self) -> list[str]:
        folder = self._folder
        files = [folder.edges_file(split) for split in self.num_edges]
        if folder.num_features:
            files.append(folder.bags_file)
        shapes = {folder.features_folder_of(type_): shape for type_, shape in folder.feature_shapes.items()}
        if "features" in folder.manifest:
            shapes = {folder.features_folder: folder.manifest["features"]}
        for path, shape in shapes.items():
            files += [path / f"{part}.npy" for part in (CSR_PARTS if shape["sparse"] else ["dense"])]
        return [*super()._files(), *(file.relative_to(self.path).as_posix() for file in files)]


def _counted_features(shape: Json) -> str:
    return counted(shape["dim"], "sparse feature" if shape["sparse"] else "feature")


def _notes_on_split(split: str, counts: Json) -> list[str]:
    """Describe a split's duplicates and self-loops, and its edges whose entity or relation is never trained on."""
    notes = []
    repeats = {"duplicate": counts["duplicates"], "self-loop": counts["self_loops"]}
    if kept := [counted(count, noun) for noun, count in repeats.items() if count]:
        notes.append(f"The {split} edges include {' and '.join(kept)}, kept as listed.")
    if counts["unseen"]:
        notes.append(f"Of the {split} edges, {counts['unseen']:,} name an entity that has no training edge.")
        if "period" in counts:
            newcomers = counted(counts["newcomers"], "such entity", "such entities")
            notes[-1] += f" There {'is' if counts['newcomers'] == 1 else 'are'} {newcomers}."
    if relations := counts.get("unseen_relations"):
        names = ", ".join(map(repr, list(relations)[:MOST_NAMED_RELATIONS]))
        if len(relations) > MOST_NAMED_RELATIONS:
            names += " and others"
        notes.append(
            f"Of the {counts['edges']:,} {split} edges, {sum(relations.values()):,} have a relation that has no "
            f"training edge: {names}."
        )
    return notes
