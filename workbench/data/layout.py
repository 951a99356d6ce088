"""The files of an imported graph, and what its manifest says.

Entities are numbered type by type, in a shuffled order. A partition is a range of those numbers, so a graph
can be cut into other partitions without touching its entities or a model's vectors.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from workbench import home
from workbench.checksums import checked, find_damage
from workbench.files import Json, read_manifest

if TYPE_CHECKING:
    import numpy as np

FORMAT = 1
SPLITS = ("train", "valid", "test")
DEFAULT_TYPE = "entity"
DEFAULT_RELATION = "edge"
MOST_PARTITIONS = 256
CSR_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Partitioning:
    """`sizes[type][partition]` entities. A type with one size is not partitioned, and counts as partition 0."""

    sizes: list[list[int]]

    @classmethod
    def even(cls, counts: list[int], partitions: int) -> "Partitioning":
        """Cut every type that is larger than one partition of the largest."""
        sizes = []
        for count in counts:
            parts = partitions if count * partitions > max(counts) and count >= partitions else 1
            sizes.append([count // parts + (part < count % parts) for part in range(parts)])
        return cls(sizes)

    @property
    def count(self) -> int:
        return max(map(len, self.sizes))

    def span(self, type_: int, partition: int) -> range:
        """The entities of a type that a bucket of this partition needs."""
        sizes = self.sizes[type_]
        partition = partition if len(sizes) > 1 else 0
        start = sum(map(sum, self.sizes[:type_])) + sum(sizes[:partition])
        return range(start, start + sizes[partition])

    def partitions_of(self, entities: "np.ndarray") -> "np.ndarray":
        import numpy as np

        ends = np.cumsum([size for sizes in self.sizes for size in sizes])
        numbers = np.array([part for sizes in self.sizes for part in range(len(sizes))], np.int32)
        return numbers[np.searchsorted(ends, entities, side="right")]

    def entities(self) -> list[int]:
        """How many each partition holds."""
        return [sum(sizes[part] for sizes in self.sizes if part < len(sizes)) for part in range(self.count)]


class GraphFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "graph.json"
        self.entities_file = path / "entities.parquet"
        self.bags_file = path / "bags.h5"
        self.negatives_file = path / "negatives.h5"  # that a link task gives for its splits
        self.features_folder = path / "features"  # of nodes: `dense.npy`, or the three .npy files of a CSR matrix
        self.edge_features_file = path / "edge-features.npy"  # a row for each training edge as it was listed
        self.expression_file = path / "expression.h5"  # of cells
        self.sample_file = path / "sample.npy"  # the entities on live maps
        self.sample_table = path / "sample.parquet"  # their names and labels

    def __setstate__(self, state: Json) -> None:
        GraphFolder.__init__(self, home.followed(state["path"]))

    def edges_file(self, split: str) -> Path:
        return self.path / f"{split}.h5"

    @cached_property
    def manifest(self) -> Json:
        manifest = read_manifest(self.manifest_file, FORMAT)
        checked(self.manifest_file)
        return manifest

    def find_damage(self) -> Path | None:
        """The first file that is not whole. The manifest says which there must be, where no checksums do."""
        if bad := find_damage(self.manifest_file):
            return bad
        files = [self.entities_file, self.sample_file, self.sample_table, *map(self.edges_file, self.num_edges)]
        files += [self.bags_file] * bool(self.num_features) + [self.expression_file] * self.is_cells
        if "sequences" in self.manifest:
            files += [self.path / name for name in ("codes.uint8", "targets.npy", "splits.npy")]
        if features := self.manifest.get("features"):
            files += [self.features_folder / f"{name}.npy" for name in (CSR_PARTS if features["sparse"] else ["dense"])]
        return find_damage(self.path, (file.relative_to(self.path).as_posix() for file in files))

    @cached_property
    def type_names(self) -> list[str]:
        return [type_["name"] for type_ in self.manifest["types"]]

    @cached_property
    def relation_names(self) -> list[str]:
        return [relation["name"] for relation in self.manifest["relations"]]

    @cached_property
    def partitioning(self) -> Partitioning:
        return Partitioning([type_["sizes"] for type_ in self.manifest["types"]])

    @cached_property
    def counts(self) -> list[int]:
        """Entities of each type."""
        return [sum(sizes) for sizes in self.partitioning.sizes]

    @cached_property
    def starts(self) -> list[int]:
        """The first entity of each type and, last, the number of entities."""
        return [0, *accumulate(self.counts)]

    @property
    def num_entities(self) -> int:
        return self.starts[-1]

    @property
    def num_features(self) -> int:
        """Of featurized types, whose entities are bags of features."""
        return sum(type_.get("features", 0) for type_ in self.manifest["types"])

    @property
    def num_edges(self) -> dict[str, int]:
        return {split: facts["edges"] for split, facts in self.manifest["splits"].items()}

    @property
    def is_cells(self) -> bool:
        """Whether the types are cells and then genes, and the edges levels of expression."""
        return "cells" in self.manifest

    @property
    def is_typed(self) -> bool:
        return len(self.type_names) > 1
