"""The files of imported data, and what its manifest says. Any data has entities; `workbench.graphs` adds edges.

Entities are numbered type by type, in a shuffled order. A partition is a range of those numbers, so a graph
can be cut into other partitions without touching its entities or a model's vectors.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.store import home
from workbench.store.checksums import checked
from workbench.store.files import Json, read_manifest

if TYPE_CHECKING:
    import numpy as np

FORMAT = 1
NEWEST_FORMAT = 2  # that can be read. Only cells with peaks or proteins are written in it
SPLITS = ("train", "valid", "test")
DEFAULT_TYPE = "entity"
LIVE_POINTS = 5000  # the most entities in the sample for live maps
ENTITY = "__entity"  # the column of entity numbers, in that sample and in any map's points
LABEL_PREFIX = "label:"  # of a metadata column in the file of entities
STORED_WARNINGS = "doubts"  # the key of a reader's warnings in a manifest's report


@dataclass(frozen=True)
class Partitioning:
    """How entities are split into partitions: `sizes[type][partition]` is the number of entities in each.

    A type with one size is not partitioned, and counts as partition 0.
    """

    sizes: list[list[int]]

    @classmethod
    def even(cls, counts: list[int], partitions: int) -> "Partitioning":
        """Split into equal partitions every type that is larger than one partition of the largest type."""
        sizes = []
        for count in counts:
            is_split = count * partitions > max(counts) and count >= partitions
            parts = partitions if is_split else 1
            size, remainder = divmod(count, parts)
            sizes.append([size + 1] * remainder + [size] * (parts - remainder))
        return cls(sizes)

    @property
    def count(self) -> int:
        """The number of partitions."""
        return max(map(len, self.sizes))

    def span(self, type_: int, partition: int) -> range:
        """Return the entities of a type in this partition. A type that is not split is in every partition."""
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
        """Return the number of entities in each partition."""
        return [sum(sizes[part] for sizes in self.sizes if part < len(sizes)) for part in range(self.count)]


class DataFolder:
    """The paths of the files in a folder of imported data, and what its manifest says of the entities."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "graph.json"
        self.entities_file = path / "entities.parquet"
        self.sample_file = path / "sample.npy"  # the entities on live maps
        self.sample_table = path / "sample.parquet"  # their names and labels
        self.images_file = path / "images.parquet"  # a thumbnail for each entity, if the manifest has `images`

    def __setstate__(self, state: Json) -> None:
        type(self).__init__(self, home.followed(state["path"]))

    @cached_property
    def manifest(self) -> Json:
        manifest = read_manifest(self.manifest_file, NEWEST_FORMAT)
        checked(self.manifest_file)
        return manifest

    @cached_property
    def type_names(self) -> list[str]:
        return [type_["name"] for type_ in self.manifest["types"]]

    @property
    def is_typed(self) -> bool:
        return len(self.type_names) > 1

    @property
    def display_name(self) -> str | None:
        """The name of the metadata column that is shown beside entities' names."""
        return self.manifest["display_name"]

    @cached_property
    def counts(self) -> list[int]:
        """The number of entities of each type."""
        return [sum(type_["sizes"]) for type_ in self.manifest["types"]]

    @cached_property
    def starts(self) -> list[int]:
        """The first entity of each type and, last, the number of entities."""
        return [0, *accumulate(self.counts)]

    @property
    def num_entities(self) -> int:
        return self.starts[-1]

    def span(self, type_: int) -> range:
        """Return the numbers of the entities of this type."""
        return range(self.starts[type_], self.starts[type_ + 1])
