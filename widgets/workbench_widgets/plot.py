"""The WebGL scatter plot under a map, from jupyter-scatter."""

import warnings

import jscatter
import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba

from workbench_widgets.colors import CATEGORIES, Coloring

HEIGHT = 440
EXTENT = 2.6  # frames have unit spread; one that reaches further than this is shrunk to fit
MOST_ANIMATED = 100_000


class Plot:
    """A fixed set of points, whose places and colours change."""

    def __init__(self, names: pd.Series) -> None:
        count = len(names)
        data = pd.DataFrame(
            {"x": np.zeros(count, np.float32), "y": np.zeros(count, np.float32), "name": names.to_numpy()}
        )
        data.loc[0, ["x", "y"]] = 1
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scatter = jscatter.Scatter(
                data=data, x="x", y="y", x_scale=(-1, 1), y_scale=(-1, 1), height=HEIGHT, axes=False
            )
            scatter.size(10 if count <= 50 else 6 if count <= 1000 else 3.5 if count <= 20_000 else 2)
            scatter.opacity(0.85 if count <= 20_000 else 0.5, unselected=0.35)
            scatter.tooltip(True, properties=[], preview="name", size="medium")
            scatter.lasso(color="#d55e00", on_long_press=True, initiator=False)
            self.widget = scatter.widget
        self._points = np.zeros((count, 4), np.float32)
        with self.widget.hold_sync():
            self.widget.background_color = [1.0, 1.0, 1.0, 0.0]
            self.widget.toolbar_buttons = ["pan_zoom", "lasso", "divider", "reset", "download"]
            self.widget.transition_points_duration = 600
            self.widget.color_hover = self.widget.color_selected = list(to_rgba("#e0301e"))
            self.widget.reticle = False
        self._is_placed = False

    def move(self, coordinates: np.ndarray) -> None:
        centred = coordinates - (coordinates.max(axis=0) + coordinates.min(axis=0)) / 2
        self._points[:, :2] = 0.95 * centred / max(EXTENT / 1.5, np.abs(centred).max())
        self._send(animate=self._is_placed and len(coordinates) <= MOST_ANIMATED)
        self._is_placed = True

    def paint(self, coloring: Coloring | None) -> None:
        palette = coloring.palette if coloring else [CATEGORIES[0]]
        self._points[:, 2] = coloring.codes if coloring else 0
        with self.widget.hold_sync():
            # Codes of 0 and 1 alone would be read as the ends of a continuous scale, which two colours satisfy too.
            self.widget.color = [list(to_rgba(color)) for color in palette * (2 if len(palette) == 1 else 1)]
            self.widget.color_by = "valueA"
            self._send(animate=False)

    def _send(self, *, animate: bool) -> None:
        with self.widget.hold_sync():
            self.widget.transition_points = animate
            self.widget.points = self._points.copy()

    @property
    def selection(self) -> np.ndarray:
        return np.asarray([] if self.widget.selection is None else self.widget.selection, int)

    def select(self, indices: np.ndarray) -> None:
        self.widget.selection = np.asarray(indices, np.uint32)
