"""Small real graphs that ship with the workbench or NetworkX, for when a standard set cannot be downloaded."""

from workbench.graphs.built_in import WORDNET
from workbench.graphs.edge_lists import read_edges
from workbench.graphs.graph import Graph


def body_parts(partitions: int | None) -> Graph:
    """Return the edges among WordNet's parts of the body."""
    import pandas as pd

    edges, nodes = (pd.read_table(WORDNET / f"{name}.tsv.xz") for name in ("wordnet", "nodes"))
    of_body = nodes["name"][nodes["category"] == "body"]
    among = edges[edges["head"].isin(of_body) & edges["tail"].isin(of_body)]
    return read_edges(among, valid=0.1, test=0.1, partitions=partitions)


def social_events() -> Graph:
    """Return Davis's graph of women and the events that they attended, with Last.fm's types: user and artist."""
    import networkx

    attended = list(networkx.davis_southern_women_graph().edges)
    return read_edges(attended, types=("user", "artist"), test=0.2)


def karate_club() -> Graph:
    """Return Zachary's karate club, with one-hot features, and the side that each member took as the label."""
    import networkx
    import numpy as np
    import pandas as pd

    club = networkx.karate_club_graph()
    nodes = pd.DataFrame({"name": list(club), "label": [int(club.nodes[name]["club"] == "Officer") for name in club]})
    nodes["split"] = np.resize(["train", "valid", "test"], len(nodes))
    return read_edges(list(club.edges), directed=False, nodes=nodes, features=np.eye(len(nodes)))
