"""What any data shows before training: its sizes, and how it was read."""

from collections.abc import Mapping, Sequence

import ipywidgets as w

from workbench.data.dataset import Dataset
from workbench.data.layout import STORED_WARNINGS, DataFolder
from workbench.store.files import Json
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import FixedView, View
from workbench_widgets.core.markup import Markup, tag

MOST_FILES, LONGEST_CELL = 12, 120

Bars = Sequence[tuple[str, float]]


def data_view(data: Dataset) -> View:
    sizes = {"rows": DataFolder(data.path).num_entities}
    return FixedView(w.HTML(heading(data, sizes)), picture=lambda: still(data, {data.name: list(sizes.items())}))


def heading(data: Dataset, sizes: Mapping[str, int]) -> Markup:
    return markup.join(tag("span", data.name, cls="title"), markup.facts({k: f"{v:,}" for k, v in sizes.items()}))


def introduction(data: Dataset) -> Markup:
    """One sentence on how it was read, and then its first rows under their roles."""
    sentence = DataFolder(data.path).manifest["report"].get("summary") or repr(data).partition("\n")[0]
    return markup.join(tag("div", sentence, cls="title"), first_rows(data))


def first_rows(data: Dataset) -> Markup:
    """Of the first file that has any."""
    for file in DataFolder(data.path).manifest["report"]["files"]:
        if (rows := _rows_of(file))[0]:
            cells = ([_cut(str(row.get(role, ""))) for role in rows[0]] for row in rows)
            header = [_with_title(role, file.get("columns", {}).get(role, role)) for role in rows[0]]
            return tag("div", markup.table(header, cells), cls="first-rows")
    return Markup()


def warnings_of(data: Dataset) -> list[str]:
    return DataFolder(data.path).manifest["report"][STORED_WARNINGS]


def still(data: object, panels: Mapping[str, Bars], *more: Markup) -> Markup:
    from workbench_widgets.core.table_figures import bars_figure

    return markup.join(markup.text(repr(data)), *more, bars_figure(panels).as_html("; ".join(panels)))


def reading(data: Dataset) -> Markup:
    report = DataFolder(data.path).manifest["report"]
    rows = map(_row, report["files"][:MOST_FILES])
    more = markup.faint(f"and {len(report['files']) - MOST_FILES} more files") if report["files"][MOST_FILES:] else ""
    notes = (markup.message(n, is_note=True) if n in report[STORED_WARNINGS] else tag("p", n) for n in data.notes)
    return markup.join(markup.table(["source", "read as", "first row"], rows), more, *notes)


def _rows_of(file: Json) -> list[Json]:
    """Each gives the text of each role. Some readers, and earlier releases, store just one."""
    return file.get("first_rows") or [file.get("first", {})]


def _with_title(role: str, title: str) -> Markup:
    return markup.join(tag("b", role), "" if title in ("", role) else f" ({_cut(title)})")


def _cut(cell: str) -> str:
    return cell if len(cell) <= LONGEST_CELL else f"{cell[: LONGEST_CELL - 1]}…"


def _row(file: Json) -> list[object]:
    source = markup.join(file["label"], tag("div", markup.faint(f"{file['split']}, {file['rows']:,} rows")))
    first = markup.join(*(tag("div", markup.faint(f"{role}: "), cell) for role, cell in _rows_of(file)[0].items()))
    return [source, "; ".join([file["form"], *file["notes"]]), first]
