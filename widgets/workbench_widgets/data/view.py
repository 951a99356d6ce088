"""The default view of imported data, and the parts from which families build theirs.

They show the import report in the data's manifest: which files were read, how, and with what warnings.
"""

from collections.abc import Mapping, Sequence

import ipywidgets as w

from workbench.data.dataset import Dataset
from workbench.data.layout import STORED_WARNINGS, DataFolder
from workbench.store.files import Json
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import FixedView, View
from workbench_widgets.core.markup import Markup, tag

MAX_FILES = 12
MAX_CELL_LENGTH = 120

Bars = Sequence[tuple[str, float]]  # the label and value of each bar


def data_view(data: Dataset) -> View:
    sizes = {"rows": DataFolder(data.path).num_entities}
    panels = {data.name: list(sizes.items())}
    return FixedView(w.HTML(heading(data, sizes)), snapshot=lambda: data_snapshot(data, panels))


def heading(data: Dataset, sizes: Mapping[str, int]) -> Markup:
    formatted_sizes = {name: f"{size:,}" for name, size in sizes.items()}
    return markup.join(tag("span", data.name, cls="title"), markup.facts(formatted_sizes))


def introduction(data: Dataset) -> Markup:
    """Return one sentence on how the data was read, and then its first rows."""
    sentence = DataFolder(data.path).manifest["report"]["summary"] or repr(data).partition("\n")[0]
    return markup.join(tag("div", sentence, cls="title"), first_rows(data))


def first_rows(data: Dataset) -> Markup:
    """Return a table of the first rows of the first file that has any, with a column for each role, such as "head"."""
    for file in DataFolder(data.path).manifest["report"]["files"]:
        rows = _sample_rows(file)
        roles = rows[0]
        if roles:
            header = [_column_heading(role, file.get("columns", {}).get(role, role)) for role in roles]
            cells = ([_truncate(str(row.get(role, ""))) for role in roles] for row in rows)
            return tag("div", markup.table(header, cells), cls="first-rows")
    return Markup()


def warnings_of(data: Dataset) -> list[str]:
    return DataFolder(data.path).manifest["report"][STORED_WARNINGS]


def data_snapshot(data: object, panels: Mapping[str, Bars], *extra_parts: Markup) -> Markup:
    """Return what a saved notebook shows of data: its repr, any extra parts, and a bar chart for each panel."""
    from workbench_widgets.core.table_figures import bars_figure

    return markup.join(markup.text(repr(data)), *extra_parts, bars_figure(panels).as_html("; ".join(panels)))


def import_report(data: Dataset) -> Markup:
    """Return a table that says how each file was read, and then the import's notes and warnings."""
    report = DataFolder(data.path).manifest["report"]
    files = report["files"]
    parts = [markup.table(["source", "read as", "first row"], map(_file_row, files[:MAX_FILES]))]
    if len(files) > MAX_FILES:
        parts.append(markup.faint(f"and {len(files) - MAX_FILES} more files"))
    for note in data.notes:
        is_warning = note in report[STORED_WARNINGS]
        parts.append(markup.message(note, is_note=True) if is_warning else tag("p", note))
    return markup.join(*parts)


def _sample_rows(file: Json) -> list[Json]:
    """Return a file's first rows, as dicts from role to text. Some manifests have just one, under "first"."""
    return file.get("first_rows") or [file.get("first", {})]


def _column_heading(role: str, column_name: str) -> Markup:
    if column_name in ("", role):
        return tag("b", role)
    return markup.join(tag("b", role), f" ({_truncate(column_name)})")


def _truncate(cell: str) -> str:
    return cell if len(cell) <= MAX_CELL_LENGTH else f"{cell[: MAX_CELL_LENGTH - 1]}…"


def _file_row(file: Json) -> list[object]:
    source = markup.join(file["label"], tag("div", markup.faint(f"{file['split']}, {file['rows']:,} rows")))
    read_as = "; ".join([file["form"], *file["notes"]])
    first_row = [tag("div", markup.faint(f"{role}: "), cell) for role, cell in _sample_rows(file)[0].items()]
    return [source, read_as, markup.join(*first_row)]
