"""The handle of an imported graph."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.data.dataset import Dataset
from workbench.graphs import calls
from workbench.graphs.layout import CSR_PARTS, GraphFolder
from workbench.jobs import queries
from workbench.jobs.tasks import write_in_worker
from workbench.store.files import PathLike, new_folder
from workbench.units import counted

if TYPE_CHECKING:
    import pandas as pd


class Graph(Dataset):
    """What the readers of graphs and cells return. Display it to see how it was read.

    path: the folder of a graph that was imported before.

    >>> wb.Graph(graph.path).num_entities
    120
    """

    _area, _key = "graphs", "splits"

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
        """`head`, `relation` and `tail` as text, with `weight`, `head_type` and `tail_type` where they apply.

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
        found, folder = super().notes, self._folder
        if features := folder.manifest.get("features"):
            origin = ", the mean of those of its edges" * features.get("from_edges", False)
            kind = "sparse features" if features["sparse"] else "features"
            found.append(f"Each node has {features['dim']:,} {kind}{origin}.")
        for split, facts in folder.manifest["splits"].items():
            repeats = {"duplicate": facts["duplicates"], "self-loop": facts["self_loops"]}
            if kept := [counted(count, noun) for noun, count in repeats.items() if count]:
                found.append(f"The {split} edges include {' and '.join(kept)}, kept as listed.")
            if facts["unseen"]:
                found.append(f"Of the {split} edges, {facts['unseen']:,} name an entity that has no training edge.")
            if relations := facts.get("unseen_relations"):
                names = ", ".join(map(repr, list(relations)[:5])) + " and others" * (len(relations) > 5)
                found.append(
                    f"Of the {facts['edges']:,} {split} edges, {sum(relations.values()):,} have a relation that has no "
                    f"training edge: {names}."
                )
        return found

    def _summary(self) -> str:
        """One sentence on what was read."""
        return self._folder.manifest["report"].get("summary") or self._title()

    def _title(self) -> str:
        edges = ", ".join(f"{count:,} {split}" for split, count in self.num_edges.items())
        sizes = f"{counted(self.num_entities, 'entity', 'entities')}, {counted(self.num_relations, 'relation')}"
        return f"Graph {self.name!r}: {sizes}; edges: {edges}"

    def _files(self) -> list[str]:
        folder = self._folder
        files = [*map(folder.edges_file, self.num_edges), *[folder.bags_file] * bool(folder.num_features)]
        if features := folder.manifest.get("features"):
            files += [folder.features_folder / f"{n}.npy" for n in (CSR_PARTS if features["sparse"] else ["dense"])]
        return [*super()._files(), *(file.relative_to(self.path).as_posix() for file in files)]
