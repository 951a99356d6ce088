"""The view of imported vectors: a line on how they were read, above their map."""

import ipywidgets as w

from workbench.data.layout import DataFolder
from workbench.families.vectors.model import VectorModel, VectorRows
from workbench_widgets.core import markup
from workbench_widgets.map.view import EmbeddingMap


def model_view(model: VectorModel) -> EmbeddingMap:
    heading = markup.join(markup.tag("div", repr(model), cls="title"), markup.tag("p", _source_line(model.data)))
    view = model.map()
    view.children = [w.HTML(heading), *view.children]
    return view


def _source_line(data: VectorRows) -> markup.Markup:
    """Return a sentence with the source's name, its format and the reader's notes."""
    file = DataFolder(data.path).manifest["report"]["files"][0]
    label, file_format = file["label"], file["form"]
    label_names_the_format = file_format.split()[-1] == label.split()[-1]
    details = "; ".join(file["notes"] if label_names_the_format else [file_format, *file["notes"]])
    return markup.faint(f"Read from {label}: {details}." if details else f"Read from {label}.")
