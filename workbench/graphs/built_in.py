"""The graph that ships with the workbench."""

from pathlib import Path

from workbench.graphs.edge_lists import read_edges
from workbench.graphs.graph import Graph

WORDNET = Path(__file__).parents[1] / "datasets" / "WordNet-3.0"


def wordnet(*, partitions: int | None = None) -> Graph:
    """50,000 English nouns in nine categories, linked to their ancestors, parts and members.

    From WordNet 3.0, Princeton University (Miller 1995). Its licence is in this package's `WordNet-3.0` folder.
    The `has_ancestor` edges follow from chains of `is_a`, so its scores are no benchmark.

    partitions: as in `read_edges`.

    >>> wb.datasets.wordnet().num_entities > 49_000
    True
    """
    edges, nodes = WORDNET / "wordnet.tsv.xz", WORDNET / "nodes.tsv.xz"
    return read_edges(edges, valid=0.01, test=0.01, nodes=nodes, partitions=partitions)
