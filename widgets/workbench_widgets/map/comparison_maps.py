"""The two maps of a comparison. Each is its model's usual map, and the second is rotated to line up with the first.

A frame is the 2-D coordinates of the points of a map at one moment, and a `Shown` is a frame ready for display.
Points are coloured by overlap: the share of their nearest neighbours that are the same in both models.
"""

from dataclasses import replace

import numpy as np

from workbench.data.layout import ENTITY
from workbench.maps.comparison import Differences
from workbench.maps.model_map import ModelMap
from workbench.maps.shown import Shown
from workbench_widgets.map.frames import MapFrames, share_parts
from workbench_widgets.map.scene import Scene
from workbench_widgets.map.widget import Plot

HEIGHT = 440  # pixels


class MapPair:
    """The maps of two models, side by side. In each list, item 0 is for the first model and item 1 for the second."""

    def __init__(self, differences: Differences, link: str) -> None:
        self._differences = differences
        self.sources = [
            ModelMap(model, None, differences.overlaps(side)) for side, model in enumerate(differences.models)
        ]
        self.plots = [
            Plot(Scene("overlap", rounded=["overlap"]), source, link=link, height=HEIGHT) for source in self.sources
        ]
        self._frames = [MapFrames(source, plot.scene) for source, plot in zip(self.sources, self.plots, strict=True)]
        self._newest: list[Shown | None] = [None, None]

    @property
    def shown(self) -> list[Shown | None]:
        return [plot.shown for plot in self.plots]

    def update(self) -> None:
        """Show the newest frames. The second map is also redrawn when the first changes, to stay lined up with it."""
        has_changed = False
        for side, (frames, plot) in enumerate(zip(self._frames, self.plots, strict=True)):
            newest = frames.newest()
            if newest and (has_changed or newest is not self._newest[side]):
                self._newest[side] = newest
                shown = newest if side == 0 else self._aligned_with_first(newest)
                plot.scene.add(shown)
                plot.scene.arrange({"": [shown]})
                share_parts(plot.scene)
                plot.publish()
                has_changed = True

    def close(self) -> None:
        for source, plot in zip(self.sources, self.plots, strict=True):
            source.release()
            plot.close()

    def _aligned_with_first(self, second: Shown) -> Shown:
        first = self._newest[0]
        if first is None:
            return second
        entities = first.points[ENTITY].to_numpy(), second.points[ENTITY].to_numpy()
        rotation = self._differences.rotation(entities, (first.places, second.places))
        titles = []
        for title in second.titles:
            x, y = (np.array([title["x"], title["y"]]) @ rotation).tolist()
            titles.append({**title, "x": x, "y": y})
        return replace(second, key=f"{second.key} beside {first.key}", places=second.places @ rotation, titles=titles)
