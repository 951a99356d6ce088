"""What data shows before training: how it was read and, for a graph, its buckets, degrees and relations."""

from collections.abc import Mapping, Sequence

import ipywidgets as w

from workbench.graphs.graph import Graph, findings
from workbench.graphs.layout import GraphFolder
from workbench.sequences.data import Sequences
from workbench_widgets import markup
from workbench_widgets.live import FixedView, View, row
from workbench_widgets.markup import Markup, tag
from workbench_widgets.partitions import PartitionGrid

MOST_RELATIONS, MOST_FILES = 12, 12

Bars = Sequence[tuple[str, float]]


def graph_view(graph: Graph) -> View:
    folder = graph._folder
    sizes = {"entities": graph.num_entities, "relations": graph.num_relations}
    sizes |= {f"{split} edges": count for split, count in graph.num_edges.items()}
    sizes |= {
        f"of type {name}": count
        for name, count in zip(folder.type_names, folder.counts, strict=True)
        if folder.is_typed
    }
    head = markup.join(
        tag("span", folder.manifest["name"], cls="title"), markup.facts({k: f"{v:,}" for k, v in sizes.items()})
    )
    panels = {
        "Entities by number of training edges": _degrees(folder),
        "Training edges by relation": _relations(folder),
    }
    distributions = row(
        *(w.HTML(markup.join(tag("h4", title), markup.bars(bars))) for title, bars in panels.items()),
        cls="side-by-side",
    )
    tabs = w.Tab(
        [w.HTML(_reading(folder)), distributions, PartitionGrid(graph)],
        titles=["As read", "Distributions", "Partitions"],
    )
    return FixedView(w.HTML(head), tabs, picture=lambda: _still(graph, panels))


def sequences_view(data: Sequences) -> View:
    sizes = {"bases": data.length, "targets": len(data.targets), **data.num_sequences}
    title = tag("span", data._folder.manifest["name"], cls="title")
    targets = tag("p", markup.faint("Targets: "), ", ".join(data.targets)) if data.targets else ""
    facts = markup.facts({name: f"{size:,}" for name, size in sizes.items()})
    content = w.HTML(markup.join(title, facts, _reading(data._folder), targets))
    return FixedView(content, picture=lambda: _still(data, {"Sequences by split": list(data.num_sequences.items())}))


def _still(data: object, panels: Mapping[str, Bars]) -> Markup:
    from workbench_widgets.table_figures import bars_figure

    return markup.join(markup.text(repr(data)), bars_figure(panels).as_html("; ".join(panels)))


def _reading(folder: GraphFolder) -> Markup:
    report = folder.manifest["report"]
    rows = (
        [
            markup.join(file["label"], tag("div", markup.faint(f"{file['split']}, {file['rows']:,} rows"))),
            "; ".join([file["form"], *file["notes"]]),
            markup.join(*(tag("div", markup.faint(f"{role}: "), cell) for role, cell in file["first"].items())),
        ]
        for file in report["files"][:MOST_FILES]
    )
    more = markup.faint(f"and {len(report['files']) - MOST_FILES} more files") if report["files"][MOST_FILES:] else ""
    notes = (
        markup.alert(note, is_note=True) if note in report["doubts"] else tag("p", note) for note in findings(folder)
    )
    return markup.join(markup.table(["source", "read as", "first row"], rows), more, *notes)


def _degrees(folder: GraphFolder) -> Bars:
    counts = enumerate(folder.manifest["degrees"])
    return [(str(k) if k < 2 else f"{2 ** (k - 1):,} to {2**k - 1:,}", count) for k, count in counts if count]


def _relations(folder: GraphFolder) -> Bars:
    counts = sorted(((r["name"], r["edges"]) for r in folder.manifest["relations"]), key=lambda pair: -pair[1])
    if rest := counts[MOST_RELATIONS:]:
        counts[MOST_RELATIONS:] = [(f"{len(rest):,} others", sum(count for _, count in rest))]
    return counts
