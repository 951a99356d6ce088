"""What a graph shows before training: how it was read, and its buckets, degrees and relations."""

import ipywidgets as w

from workbench.families.embedding.views.partitions import PartitionGrid
from workbench.graphs.graph import Graph
from workbench.graphs.layout import GraphFolder
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import FixedView, View, row
from workbench_widgets.core.markup import tag
from workbench_widgets.data.view import Bars, data_snapshot, first_rows, import_report, introduction

MAX_RELATION_BARS = 12


def graph_view(graph: Graph) -> View:
    folder = GraphFolder(graph.path)
    sizes = {"entities": graph.num_entities, "relations": graph.num_relations}
    sizes |= {f"{split} edges": count for split, count in graph.num_edges.items()}
    if folder.is_typed:
        sizes |= {f"of type {name}": count for name, count in zip(folder.type_names, folder.counts, strict=True)}
    overview = {"name": graph.name} | {label: f"{size:,}" for label, size in sizes.items()}
    top = w.HTML(markup.join(introduction(graph), markup.facts(overview)))

    panels = {
        "Entities by number of training edges": _degree_bars(folder),
        "Training edges by relation": _relation_bars(folder),
    }
    charts = [w.HTML(markup.join(tag("h4", title), markup.bars(bars))) for title, bars in panels.items()]
    pages = [w.HTML(import_report(graph)), row(*charts, cls="side-by-side"), PartitionGrid(graph)]
    tabs = w.Tab(pages, titles=["As read", "Distributions", "Partitions"])
    return FixedView(top, tabs, snapshot=lambda: data_snapshot(graph, panels, first_rows(graph)))


def _degree_bars(folder: GraphFolder) -> Bars:
    """Return the histogram of degrees, whose bins are 0, 1, 2 to 3, 4 to 7 and so on, without the empty bins."""
    bars = []
    for index, count in enumerate(folder.manifest["degrees"]):
        if count:
            label = str(index) if index < 2 else f"{2 ** (index - 1):,} to {2**index - 1:,}"
            bars.append((label, count))
    return bars


def _relation_bars(folder: GraphFolder) -> Bars:
    """Return the number of edges in each of the largest relations, and in all the others together."""
    counts = [(relation["name"], relation["edges"]) for relation in folder.manifest["relations"]]
    counts.sort(key=lambda pair: -pair[1])
    bars, others = counts[:MAX_RELATION_BARS], counts[MAX_RELATION_BARS:]
    if others:
        bars.append((f"{len(others):,} others", sum(count for _, count in others)))
    return bars
