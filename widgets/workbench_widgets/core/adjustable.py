"""A figure that a notebook shows with a control, which draws it anew. Anywhere else it is a plain figure."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from workbench.display import in_notebook
from workbench_widgets.core.figures import Picture
from workbench_widgets.core.live_view import View, row
from workbench_widgets.core.markup import Markup
from workbench_widgets.core.snapshots import drawing


class AdjustablePicture(Picture):
    """Set `control`, which makes a widget, and `redraw`, which makes the figure for a value of that."""

    control: Callable[[], w.ValueWidget] | None = None
    redraw: Callable[[Any], Picture]

    def _ipython_display_(self) -> None:
        if not (self.control and in_notebook()):
            raise NotImplementedError  # IPython then shows the picture
        Adjusting(self)._display(repr(self))


class Adjusting(View):
    def __init__(self, figure: AdjustablePicture) -> None:
        assert figure.control
        self._control, self._image = figure.control(), w.HTML()
        super().__init__(self._image, head=row(self._control))
        self._show(figure)
        self._control.observe(self.act(lambda: self._show(figure.redraw(self._control.value))), "value")

    def _show(self, figure: Picture) -> None:
        with drawing:
            self._image.value = figure.as_html(str(figure.get_label()))

    def _draw_still(self) -> Markup:
        return Markup(self._image.value)

    def _still_state(self) -> tuple[object, bool]:
        return self._control.value, False
