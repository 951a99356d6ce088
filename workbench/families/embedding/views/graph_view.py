"""What a graph shows before training: how it was read, and its buckets, degrees and relations."""

import ipywidgets as w

from workbench.families.embedding.views.partitions import PartitionGrid
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import FixedView, View, row
from workbench_widgets.core.markup import tag
from workbench_widgets.data.view import Bars, first_rows, introduction, reading, still

MOST_RELATIONS = 12


def graph_view(graph: Graph) -> View:
    folder = GraphFolder(graph.path)
    sizes = {"entities": graph.num_entities, "relations": graph.num_relations}
    sizes |= {f"{split} edges": count for split, count in graph.num_edges.items()}
    sizes |= {f"of type {name}": n for name, n in zip(folder.type_names, folder.counts, strict=True) if folder.is_typed}
    panels = {
        "Entities by number of training edges": _degrees(folder),
        "Training edges by relation": _relations(folder),
    }
    bars = (w.HTML(markup.join(tag("h4", title), markup.bars(values))) for title, values in panels.items())
    pages = [w.HTML(reading(graph)), row(*bars, cls="side-by-side"), PartitionGrid(graph)]
    tabs = w.Tab(pages, titles=["As read", "Distributions", "Partitions"])
    facts = markup.facts({"name": graph.name} | {title: f"{size:,}" for title, size in sizes.items()})
    top = w.HTML(markup.join(introduction(graph), facts))
    return FixedView(top, tabs, picture=lambda: still(graph, panels, first_rows(graph)))


def _degrees(folder: GraphFolder) -> Bars:
    counts = enumerate(folder.manifest["degrees"])
    return [(str(k) if k < 2 else f"{2 ** (k - 1):,} to {2**k - 1:,}", count) for k, count in counts if count]


def _relations(folder: GraphFolder) -> Bars:
    counts = sorted(((r["name"], r["edges"]) for r in folder.manifest["relations"]), key=lambda pair: -pair[1])
    if rest := counts[MOST_RELATIONS:]:
        counts[MOST_RELATIONS:] = [(f"{len(rest):,} others", sum(count for _, count in rest))]
    return counts
