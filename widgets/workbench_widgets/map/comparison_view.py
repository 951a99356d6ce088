"""Two models side by side: linked maps coloured by overlap, above a table of the names that moved most.

A name's overlap is the share of its nearest neighbours that are the same in both models; the lower it is, the more
the name has moved. `side` is 0 for the first model and 1 for the second.
"""

import secrets
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import anywidget
import ipywidgets as w
import numpy as np
import pandas as pd

from workbench.data.layout import ENTITY
from workbench.errors import WorkbenchError
from workbench.maps.comparison import Differences
from workbench.models.model import Model
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, button, row
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.map import comparison_tables, front_end
from workbench_widgets.map.comparison_maps import MapPair

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from workbench_widgets.core.figures import Picture

MOST_MOVED = 0.05  # the share of the names that the button selects


class _Clicks(anywidget.AnyWidget):
    """Sends the `row` of each click in a table that shares a box of the class "clickable" with it."""

    _esm = front_end.script("clicks")


class Comparison(View):
    """What `model.compare(other)` gives. Its maps are made once it is displayed."""

    def __init__(self, first: Model, second: Model, k: int) -> None:
        differences = Differences(first, second, k)
        self._maps = MapPair(differences, link=secrets.token_hex(4))
        self._differences = differences
        self._selected_rows: np.ndarray = np.zeros(0, int)  # of `table`
        self._listing = w.HTML(comparison_tables.most_moved(differences))
        self._headings = [w.HTML(), w.HTML()]
        self._halves = [w.VBox([heading]) for heading in self._headings]  # each gets its plot with its first frame
        select = button(f"Select the {MOST_MOVED:.0%} that moved most", self.act(self._select_most_moved))
        select.disabled = not (differences.rows["overlap"] < 1).any()
        maps = row(*self._halves, cls="side-by-side").add_class("compared")
        clicks = _Clicks()
        clicks.on_msg(lambda _, message, __: self.act(partial(self._select_rows, message["row"], message["row"] + 1))())
        listing = w.VBox([self._listing, clicks]).add_class("clickable")
        super().__init__(w.HTML(comparison_tables.summary(differences)), maps, row(select), listing)
        for source, plot in zip(self._maps.sources, self._maps.plots, strict=True):
            source.register_display(plot.shown)
        self.observe(self._follow_once_displayed, "_view_count")

    @property
    def table(self) -> pd.DataFrame:
        """The names that both models have, those that moved most first. See `Model.compare`."""
        return self._differences.table

    @property
    def selection(self) -> pd.DataFrame:
        """The rows of `table` that are lassoed, clicked or found on either map."""
        return self.table.iloc[self._selected_rows]

    def figure(self) -> "Figure":
        """Return both maps as a matplotlib figure. This waits for UMAP."""
        with self._guard:
            for source in self._maps.sources:
                source.wait()
            self._maps.update()
            if not all(self._maps.shown):
                raise WorkbenchError("A map was removed or damaged while it was read. Compare the models again.")
            return self._picture()

    def close(self) -> None:
        super().close()
        if hasattr(self, "_maps"):
            self._maps.close()

    def __repr__(self) -> str:
        if not hasattr(self, "_differences"):
            return super().__repr__()
        return comparison_tables.plain_summary(self._differences)

    def refresh(self) -> bool:
        for source in self._maps.sources:
            source.project_while(self.is_watched)
        self._maps.update()
        for side, (half, plot) in enumerate(zip(self._halves, self._maps.plots, strict=True)):
            if plot.shown and len(half.children) == 1:
                half.children += (plot,)
                self._maps.sources[side].register_display(plot.shown)
                plot.on_select(self.act(partial(self._describe_selection, side)))
        for name, heading, source in zip(self._differences.names, self._headings, self._maps.sources, strict=True):
            state = source.problem
            if not state and source.is_growing():
                state = "The final map is on its way."
            heading.value = tag("h4", name, " ", markup.faint(state))
        return any(source.is_busy for source in self._maps.sources)

    def _display(self, text: str, widget: w.Widget | None = None) -> None:
        self.follow()
        super()._display(text, widget)

    def _follow_once_displayed(self, _: object) -> None:
        if not self._is_following:
            self.follow()

    def _select_most_moved(self) -> None:
        """Select the first rows of the table, which is sorted by overlap, on both maps."""
        overlap = self._differences.rows["overlap"]
        count = min(int(np.ceil(MOST_MOVED * len(overlap))), int((overlap < 1).sum()))
        self._select_rows(0, count)

    def _select_rows(self, start: int, stop: int) -> None:
        """Select a range of the table's rows on both maps. They are described even if a sampled map lacks them."""
        first, second = self._maps.shown
        if not first:
            return
        rows = self._differences.rows_of(0, first.points[ENTITY].to_numpy())
        is_chosen = (rows >= start) & (rows < stop)
        self._maps.plots[0].select(np.flatnonzero(is_chosen))
        if second:
            rows_of_second = self._differences.rows_of(1, second.points[ENTITY].to_numpy())
            self._maps.plots[1].select(np.flatnonzero(np.isin(rows_of_second, rows[is_chosen])), is_echo=True)
        if not is_chosen.any():
            self._selected_rows = np.arange(start, stop)
            self._listing.value = comparison_tables.selected(self._differences, 0, self._selected_rows, stop - start)

    def _describe_selection(self, side: int) -> None:
        selection = self._maps.sources[side].selection
        if selection is None or self._maps.plots[side].request.get("is_echo"):
            return  # an echo only copies the other map's selection, which is described already
        entities = selection.shown.points[ENTITY].to_numpy()[selection.rows]
        rows = self._differences.rows_of(side, entities)
        self._selected_rows = np.sort(rows[rows >= 0])
        if len(rows):
            self._listing.value = comparison_tables.selected(self._differences, side, self._selected_rows, len(rows))
        else:
            self._listing.value = comparison_tables.most_moved(self._differences)

    def _picture(self) -> "Picture":
        from workbench_widgets.core.figures import Picture
        from workbench_widgets.map.drawing import MOST_IN_A_SNAPSHOT, draw_map

        figure = Picture(12, 5.5)
        for axes, name, plot in zip(figure.subplots(1, 2), self._differences.names, self._maps.plots, strict=True):
            assert plot.shown
            draw_map(axes, replace(plot.shown, caption=name), plot.color, plot.scene, MOST_IN_A_SNAPSHOT)
        return figure

    def _draw_snapshot(self) -> Markup:
        picture = self._picture().as_html("The two maps") if all(self._maps.shown) else ""
        return markup.join(markup.text(repr(self)), picture, comparison_tables.most_moved(self._differences))

    def _snapshot_state(self) -> tuple[object, bool]:
        return [shown.key if shown else None for shown in self._maps.shown], False
