"""The embedding map: PCA at once, UMAP when it is ready, and a slider to replay the epochs."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as w
import pandas as pd

from workbench.errors import InputError, WorkbenchError
from workbench.jobs.run import Run
from workbench.maps.sources import MapSource, ModelMap, RunMap
from workbench.models.model import Model
from workbench.store.files import PathLike, replacing
from workbench.store.user_files import new_file
from workbench_widgets.core import markup
from workbench_widgets.core.folder_watch import folders_of
from workbench_widgets.core.live_view import View
from workbench_widgets.core.markup import Markup
from workbench_widgets.map import front_end, selections
from workbench_widgets.map.frames import MapFrames
from workbench_widgets.map.scene import Scene, Shown
from workbench_widgets.map.selection_details import answer
from workbench_widgets.map.widget import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SEARCH_AGAIN_SECONDS = 3  # while a run moves the points that added hits were placed among


class EmbeddingMap(View):
    """The map of a run as it trains, or of a finished model.

    source: the run or the model.
    points, color: for a model, as in `Model.map`. For a run, `color` can be the title of a column.

    >>> view = wb.widgets.EmbeddingMap(run)
    """

    def __init__(
        self,
        source: Run | Model,
        points: int | str | None = None,
        *,
        color: Any = None,
        _columns: pd.DataFrame | None = None,
        _marked: Sequence[tuple[str, str]] = (),
    ) -> None:
        if not isinstance(source, Run | Model):
            raise InputError("EmbeddingMap takes a run or a model.")
        self._source: MapSource = RunMap(source) if isinstance(source, Run) else ModelMap(source, points, _columns)
        first = next(iter(() if _columns is None else _columns), None)
        self._plot = Plot(Scene(first if color is None else self._source.add_color(color)))
        self._frames = MapFrames(self._source, self._plot.scene, _marked)
        self._runs = [source] if isinstance(source, Run) else []
        self._waiting, self._answered = w.HTML(), 0.0
        super().__init__(self._waiting, self._plot)
        self._plot.on_select(self.act(self._answer))
        self._plot.observe(self.act(self._show_note), "choices")
        selections.expect(self._source.subject, self._plot)
        self.follow()

    @property
    def selection(self) -> pd.DataFrame:
        """The points that are lassoed, clicked or found: name, labels and place on the map."""
        with self._guard:
            return self._plot.selection

    def figure(self) -> "Figure":
        """The map as a matplotlib figure. For a finished model, this waits for UMAP.

        >>> view.figure().savefig("map.png")
        """
        from workbench_widgets.map.drawing import map_figure

        with self._guard:
            return map_figure(self._final(), self._plot.color, self._plot.scene)

    def to_html(self, path: PathLike) -> Path:
        """Write the map as one interactive page that needs no kernel and no network, and return the path.

        The page holds the names and all the metadata of its points. For a finished model, this waits for UMAP.

        path: the file to write.

        >>> view.to_html("map.html").name
        'map.html'
        """
        target = new_file(path)
        with self._guard, replacing(target) as partial:
            self._final()
            scene = self._plot.scene.for_a_page(self._plot.color, has_umap=not self._frames.lags)
            partial.write_text(front_end.page(scene, self._source.name), encoding="utf-8")
        return target

    def close(self) -> None:
        super().close()
        if hasattr(self, "_source"):
            self._source.release()

    def refresh(self) -> bool:
        self._source.project_while(self.is_watched)
        self._update()
        plot = self._plot
        if plot.added is not None and plot.picked and (shown := plot.shown) and shown is not plot.picked[0]:
            is_due = time.monotonic() > self._answered + SEARCH_AGAIN_SECONDS or not self._source.is_growing()
            if is_due and shown.table == plot.picked[0].table:
                plot.picked, plot.request = (shown, plot.picked[1]), {**plot.request, "is_repeat": True}
                self._answer()
        return self._source.is_busy

    def _watched_folders(self) -> list[Path]:
        return folders_of(self._runs)

    def _update(self) -> None:
        if self._frames.update():
            self._plot.publish()
            selections.expect(self._source.subject, self._plot)
        self._show_note()

    def _final(self) -> Shown:
        if isinstance(self._source, ModelMap):
            self._source.wait()
        self._update()
        if not (shown := self._plot.shown):
            raise WorkbenchError(self._source.problem or "There is no map yet. It appears after the first epoch.")
        return shown

    def _show_note(self) -> None:
        source, plot, note = self._source, self._plot, self._source.problem
        if self._frames.damaged:
            note = f"{self._frames.damaged} is damaged. The other frames and the model are not affected."
        if not (shown := plot.shown):
            waiting = "Projecting…" if isinstance(source, ModelMap) else "The map appears with the first vectors."
            self._waiting.value = markup.faint(note or waiting)
            return
        if not note and source.can_project and plot.choices.get("track") != "PCA":
            if isinstance(source, ModelMap) and source.is_growing() and not shown.trust:
                note = "The whole map is on its way."
            elif shown.key.startswith("pca") and shown.step in source.folder.unprojected():
                note = "UMAP is on its way."
            elif self._frames.lags and plot.choices.get("step") is None and not source.is_growing():
                note = "The last frame is on its way, and the points will move once more."
            if note and (compiling := source.progress.compiling_note):
                note = f"{note[:-1]}: {compiling}."
        frame, kept = self._frames.stored(shown), source.kept_epoch
        if not note and plot.choices.get("step") is None and frame and kept not in (None, frame.facts["epoch"]):
            note = f"The model is that of epoch {kept}. For its map, call run.result().map()."
        self._waiting.value, plot.note = "", note

    def _answer(self) -> None:
        assert self._plot.picked
        try:
            answer(self._plot, self._source, self._frames.stored(self._plot.picked[0]))
        finally:
            self._answered = time.monotonic()
            selections.note(self._source.subject, self._plot)

    def _draw_still(self) -> Markup:
        from workbench_widgets.map.drawing import MOST_IN_A_STILL, map_figure

        if not (shown := self._plot.shown):
            return markup.text(self._source.problem or "There was no map yet.")
        return map_figure(shown, self._plot.color, self._plot.scene, MOST_IN_A_STILL).as_html("The map")

    def _still_state(self) -> tuple[object, bool]:
        key = shown.key if (shown := self._plot.shown) else None
        return (key, self._plot.color), isinstance(self._source, RunMap) and self._source.is_growing()
