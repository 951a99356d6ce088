"""The files that a graph has beside its entities, and what its manifest says of its edges."""

from functools import cached_property
from pathlib import Path

from workbench.data.layout import DataFolder, Partitioning
from workbench.store.files import Json

DEFAULT_RELATION = "edge"
MATRIX_SIDES = ("row", "column")  # the head and tail types of a bipartite graph that is given as a matrix
MOST_PARTITIONS = 256
CSR_PARTS = ("data", "indices", "indptr")


class GraphFolder(DataFolder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.bags_file = path / "bags.h5"  # the features of each entity of a featurized type
        self.negatives_file = path / "negatives.h5"  # the negative edges that a link prediction benchmark supplies
        self.features_folder = path / "features"  # of nodes: `dense.npy`, or the three .npy files of a CSR matrix
        self.edge_features_file = path / "edge-features.npy"  # a row for each training edge as it was listed

    def edges_file(self, split: str) -> Path:
        return self.path / f"{split}.h5"

    def features_folder_of(self, type_: int) -> Path:
        """As `features_folder`, in a graph whose types have features of their own, with a row for each of a type."""
        return self.path / f"features-{type_}"

    @cached_property
    def feature_shapes(self) -> dict[int, Json]:
        """The "dim" of the node features, and whether they are "sparse", by the number of each type that has some."""
        if "features" in self.manifest:
            shape: Json = self.manifest["features"]
            return dict.fromkeys(range(len(self.type_names)), shape)
        by_name = self.manifest["features_by_type"]
        return {type_: by_name[name] for type_, name in enumerate(self.type_names) if name in by_name}

    @property
    def directed(self) -> bool:
        """If False, each edge is stored once, in either direction."""
        return self.manifest["directed"]

    @property
    def is_valid_by_pair(self) -> bool:
        """Whether the validation edges are a share drawn at random, and so no training edge joins their entities."""
        return self.manifest["is_valid_by_pair"]

    @cached_property
    def relation_names(self) -> list[str]:
        return [relation["name"] for relation in self.manifest["relations"]]

    @cached_property
    def partitioning(self) -> Partitioning:
        return Partitioning([type_["sizes"] for type_ in self.manifest["types"]])

    def cut_into(self, partitions: int) -> Partitioning:
        """Return the graph's own partitions, or another number of even ones. Featurized types are never split."""
        if partitions == self.partitioning.count:
            return self.partitioning
        types = zip(self.manifest["types"], Partitioning.even(self.counts, partitions).sizes, strict=True)
        return Partitioning([[sum(sizes)] if type_.get("features") else sizes for type_, sizes in types])

    @property
    def num_features(self) -> int:
        """The number of features in all featurized types, whose entities are bags of features."""
        return sum(type_.get("features", 0) for type_ in self.manifest["types"])

    @property
    def num_edges(self) -> dict[str, int]:
        return {split: summary["edges"] for split, summary in self.manifest["splits"].items()}
