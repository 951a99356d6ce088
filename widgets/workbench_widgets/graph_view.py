"""What data shows before training: how it was read and, for a graph, its buckets, degrees and relations."""

import ipywidgets as w

from workbench.graphs.graph import Graph, findings
from workbench.graphs.layout import GraphFolder
from workbench.sequences.data import Sequences
from workbench_widgets import markup
from workbench_widgets.live import View, row
from workbench_widgets.markup import Markup, tag
from workbench_widgets.partitions import PartitionGrid

MOST_RELATIONS, MOST_FILES = 12, 12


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
    distributions = row(w.HTML(_degrees(folder)), w.HTML(_relations(folder)), cls="side-by-side")
    tabs = w.Tab(
        [w.HTML(_reading(folder)), distributions, PartitionGrid(graph)],
        titles=["As read", "Distributions", "Partitions"],
    )
    return View(w.HTML(head), tabs)


def sequences_view(data: Sequences) -> View:
    sizes = {"bases": data.length, "targets": len(data.targets), **data.num_sequences}
    title = tag("span", data._folder.manifest["name"], cls="title")
    targets = tag("p", markup.faint("Targets: "), ", ".join(data.targets)) if data.targets else ""
    facts = markup.facts({name: f"{size:,}" for name, size in sizes.items()})
    return View(w.HTML(markup.join(title, facts, _reading(data._folder), targets)))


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


def _degrees(folder: GraphFolder) -> Markup:
    counts = enumerate(folder.manifest["degrees"])
    bins = [(str(k) if k < 2 else f"{2 ** (k - 1):,} to {2**k - 1:,}", count) for k, count in counts if count]
    return markup.join(tag("h4", "Entities by number of training edges"), markup.bars(bins))


def _relations(folder: GraphFolder) -> Markup:
    counts = sorted(((r["name"], r["edges"]) for r in folder.manifest["relations"]), key=lambda pair: -pair[1])
    if rest := counts[MOST_RELATIONS:]:
        counts[MOST_RELATIONS:] = [(f"{len(rest):,} others", sum(count for _, count in rest))]
    return markup.join(tag("h4", "Training edges by relation"), markup.bars(counts))
