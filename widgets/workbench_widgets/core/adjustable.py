"""A figure that a notebook shows with a control that redraws it. Anywhere else it is a plain figure."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from workbench.display import in_notebook
from workbench_widgets.core.figures import Picture
from workbench_widgets.core.live_view import View, row
from workbench_widgets.core.markup import Markup
from workbench_widgets.core.snapshots import drawing_lock


class AdjustablePicture(Picture):
    """To add a control, set `control` to a function that creates it, and `redraw` to one from its value to a figure."""

    control: Callable[[], w.ValueWidget] | None = None
    redraw: Callable[[Any], Picture]

    def _ipython_display_(self) -> None:
        if not (self.control and in_notebook()):
            raise NotImplementedError  # IPython then shows the picture
        AdjustableView(self)._display(repr(self))


class AdjustableView(View):
    """The view of an `AdjustablePicture`: its control, above the figure as an image."""

    def __init__(self, figure: AdjustablePicture) -> None:
        assert figure.control
        self._figure = figure
        self._control = figure.control()
        self._image = w.HTML()
        super().__init__(self._image, head=row(self._control))
        self._show(figure)
        self._control.observe(self.act(self._redraw), "value")

    def _redraw(self) -> None:
        self._show(self._figure.redraw(self._control.value))

    def _show(self, figure: Picture) -> None:
        with drawing_lock:
            self._image.value = figure.as_html(str(figure.get_label()))

    def _draw_snapshot(self) -> Markup:
        return Markup(self._image.value)

    def _snapshot_state(self) -> tuple[object, bool]:
        return self._control.value, False
