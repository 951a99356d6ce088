"""The handle of an imported graph. It holds a path, so it is light and can be sent to a worker."""

from pathlib import Path
from typing import TYPE_CHECKING

from workbench.display import Displayable
from workbench.files import PathLike, new_folder
from workbench.graphs.layout import GraphFolder
from workbench.jobs import queries
from workbench.jobs.errands import write_in_worker
from workbench.units import counted

if TYPE_CHECKING:
    import pandas as pd


class Graph(Displayable):
    """What the readers of graphs and cells return. Display it to see how it was read."""

    def __init__(self, path: PathLike) -> None:
        self._folder = GraphFolder(Path(path))

    @property
    def num_entities(self) -> int:
        return self._folder.num_entities

    @property
    def num_relations(self) -> int:
        return len(self._folder.relation_names)

    @property
    def num_edges(self) -> dict[str, int]:
        """The number of edges in each split that the graph has."""
        return self._folder.num_edges

    def edges(self, split: str = "train") -> "pd.DataFrame":
        """`head`, `relation` and `tail` as text, with `weight`, `head_type` and `tail_type` where they apply."""
        return queries.ask_table("edges", graph=str(self._folder.path), split=split)

    def export(self, path: PathLike) -> Path:
        """Write the graph into a new folder, in PyTorch-BigGraph's layout."""
        return write_in_worker("export", new_folder(path), {"graph": str(self._folder.path)})

    def __repr__(self) -> str:
        edges = ", ".join(f"{count:,} {split}" for split, count in self.num_edges.items())
        sizes = f"{counted(self.num_entities, 'entity', 'entities')}, {counted(self.num_relations, 'relation')}"
        title = f"Graph {self._folder.manifest['name']!r}: {sizes}; edges: {edges}"
        return "\n".join([title, *describe_reading(self._folder)])


def describe_reading(folder: GraphFolder) -> list[str]:
    files = (
        f"{file['label']}: {'; '.join([file['form'], *file['notes']])}"
        for file in folder.manifest["report"]["files"][:8]
    )
    return [f"  {line}" for line in (*files, *findings(folder))]


def findings(folder: GraphFolder) -> list[str]:
    """What is worth knowing about a graph before training on it, in sentences."""
    found = [*folder.manifest["report"]["doubts"], *folder.manifest["report"]["notes"]]
    if features := folder.manifest.get("features"):
        origin = ", the mean of those of its edges" * features.get("from_edges", False)
        kind = "sparse features" if features["sparse"] else "features"
        found.append(f"Each node has {features['dim']:,} {kind}{origin}.")
    for split, facts in folder.manifest["splits"].items():
        kept = [
            counted(facts[key], noun)
            for key, noun in (("duplicates", "duplicate"), ("self_loops", "self-loop"))
            if facts[key]
        ]
        if kept:
            found.append(f"The {split} edges include {' and '.join(kept)}, which were kept.")
        if facts["unseen"]:
            found.append(f"Of the {split} edges, {facts['unseen']:,} name an entity that has no training edge.")
    return found
