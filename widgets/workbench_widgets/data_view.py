"""What any data shows before training: its sizes, and how it was read."""

from collections.abc import Mapping, Sequence

import ipywidgets as w

from workbench.data.dataset import Dataset
from workbench.data.layout import STORED_WARNINGS, DataFolder
from workbench.files import Json
from workbench_widgets import markup
from workbench_widgets.live import FixedView, View
from workbench_widgets.markup import Markup, tag

MOST_FILES = 12

Bars = Sequence[tuple[str, float]]


def data_view(data: Dataset) -> View:
    sizes = {"rows": DataFolder(data.path).num_entities}
    return FixedView(w.HTML(heading(data, sizes)), picture=lambda: still(data, {data.name: list(sizes.items())}))


def heading(data: Dataset, sizes: Mapping[str, int]) -> Markup:
    return markup.join(tag("span", data.name, cls="title"), markup.facts({k: f"{v:,}" for k, v in sizes.items()}))


def still(data: object, panels: Mapping[str, Bars]) -> Markup:
    from workbench_widgets.table_figures import bars_figure

    return markup.join(markup.text(repr(data)), bars_figure(panels).as_html("; ".join(panels)))


def reading(data: Dataset) -> Markup:
    report = DataFolder(data.path).manifest["report"]
    rows = map(_row, report["files"][:MOST_FILES])
    more = markup.faint(f"and {len(report['files']) - MOST_FILES} more files") if report["files"][MOST_FILES:] else ""
    notes = (markup.alert(n, is_note=True) if n in report[STORED_WARNINGS] else tag("p", n) for n in data.notes)
    return markup.join(markup.table(["source", "read as", "first row"], rows), more, *notes)


def _row(file: Json) -> list[object]:
    source = markup.join(file["label"], tag("div", markup.faint(f"{file['split']}, {file['rows']:,} rows")))
    first = markup.join(*(tag("div", markup.faint(f"{role}: "), cell) for role, cell in file["first"].items()))
    return [source, "; ".join([file["form"], *file["notes"]]), first]
