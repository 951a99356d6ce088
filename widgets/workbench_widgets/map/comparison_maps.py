"""The two maps of a comparison. Each is its model's own, and the second is turned to lie as the first does."""

from dataclasses import replace

import numpy as np

from workbench.data.layout import ENTITY
from workbench.maps.comparison import Differences
from workbench.maps.sources import ModelMap
from workbench_widgets.map.frames import MapFrames, share_parts
from workbench_widgets.map.scene import Scene, Shown
from workbench_widgets.map.widget import Plot

HEIGHT = 440


class MapPair:
    def __init__(self, differences: Differences, link: str) -> None:
        self._differences = differences
        self.sources = [ModelMap(m, None, differences.overlaps(side)) for side, m in enumerate(differences.models)]
        self.plots = [Plot(Scene("overlap", rounded=["overlap"]), link=link, height=HEIGHT) for _ in self.sources]
        self._frames = [MapFrames(source, plot.scene) for source, plot in zip(self.sources, self.plots, strict=True)]
        self._newest: list[Shown | None] = [None, None]

    @property
    def shown(self) -> list[Shown | None]:
        return [plot.shown for plot in self.plots]

    def update(self) -> None:
        """Show the newest frames. The second is turned to lie as the first, so it follows that too."""
        changed = False
        for side, (frames, plot) in enumerate(zip(self._frames, self.plots, strict=True)):
            if (newest := frames.newest()) and (changed or newest is not self._newest[side]):
                self._newest[side] = newest
                plot.scene.arrange({"": [plot.scene.add(self._turned(newest) if side else newest)]})
                share_parts(plot.scene)
                plot.publish()
                changed = True

    def close(self) -> None:
        for source, plot in zip(self.sources, self.plots, strict=True):
            source.release()
            plot.close()

    def _turned(self, second: Shown) -> Shown:
        if not (first := self._newest[0]):
            return second
        entities = first.points[ENTITY].to_numpy(), second.points[ENTITY].to_numpy()
        turn = self._differences.turned(entities, (first.places, second.places))
        titles = [
            title | dict(zip("xy", (np.array([title["x"], title["y"]]) @ turn).tolist(), strict=True))
            for title in second.titles
        ]
        return replace(second, key=f"{second.key} beside {first.key}", places=second.places @ turn, titles=titles)
