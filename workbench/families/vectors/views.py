"""What vectors that were made elsewhere show: how they were read, over their map."""

import ipywidgets as w

from workbench.data.layout import DataFolder
from workbench.families.vectors.model import VectorModel, VectorRows
from workbench_widgets.core import markup
from workbench_widgets.map.view import EmbeddingMap


def model_view(model: VectorModel) -> EmbeddingMap:
    heading = markup.join(markup.tag("div", repr(model), cls="title"), markup.tag("p", _reading(model.data)))
    view = model.map()
    view.children = [w.HTML(heading), *view.children]
    return view


def _reading(data: VectorRows) -> markup.Markup:
    file = DataFolder(data.path).manifest["report"]["files"][0]
    how = "; ".join([file["form"]] * (file["form"].split()[-1] != file["label"].split()[-1]) + file["notes"])
    return markup.faint(f"Read from {file['label']}{': ' * bool(how)}{how}.")
