"""Two models side by side: linked maps, coloured by what moved, over the table of it."""

import secrets
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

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
from workbench_widgets.core.names import titles
from workbench_widgets.map import selections
from workbench_widgets.map.comparison_maps import MapPair

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from workbench_widgets.core.figures import Picture

MOST_LISTED, MOST_MOVED = 12, 0.05


class Comparison(View):
    """What `model.compare(other)` gives. Its maps are made once it is displayed."""

    def __init__(self, first: Model, second: Model, k: int) -> None:
        differences = Differences(first, second, k)
        self._differences, self._maps = differences, MapPair(differences, secrets.token_hex(4))
        self._chosen: np.ndarray = np.zeros(0, int)
        self._listing, self._notes = w.HTML(_most_moved(differences)), [w.HTML() for _ in range(2)]
        self._halves = [w.VBox([note]) for note in self._notes]
        select = button(f"Select the {MOST_MOVED:.0%} that moved most", self.act(self._select_most_moved))
        select.disabled = not (differences.rows["overlap"] < 1).any()
        maps = row(*self._halves, cls="side-by-side").add_class("compared")
        super().__init__(w.HTML(_summary(differences)), maps, row(select), self._listing)
        for source, plot in zip(self._maps.sources, self._maps.plots, strict=True):
            selections.expect(source.subject, plot)
        self.observe(lambda _: None if self._is_following else self.follow(), "_view_count")

    @property
    def table(self) -> pd.DataFrame:
        """The names that both models have, those that moved most first. See `Model.compare`."""
        return self._differences.table

    @property
    def selection(self) -> pd.DataFrame:
        """The rows of `table` that are lassoed, clicked or found on either map."""
        return self.table.iloc[self._chosen]

    def figure(self) -> "Figure":
        """Both maps as a matplotlib figure. This waits for UMAP."""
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
        facts = "; ".join(f"{name}: {value}" for name, value in _facts(self._differences).items())
        both = " and ".join(map(repr, self._differences.titles))
        return f"{both} compared. {facts}. {_sampling(self._differences)}".strip()

    def refresh(self) -> bool:
        for source in self._maps.sources:
            source.project_while(self.is_watched)
        self._maps.update()
        for side, (half, plot) in enumerate(zip(self._halves, self._maps.plots, strict=True)):
            if plot.shown and len(half.children) == 1:
                half.children += (plot,)
                selections.expect(self._maps.sources[side].subject, plot)
                plot.on_select(self.act(partial(self._describe, side)))
        for title, note, source in zip(self._differences.titles, self._notes, self._maps.sources, strict=True):
            state = source.problem or "The final map is on its way." * source.is_growing()
            note.value = tag("h4", title, " ", markup.faint(state))
        return any(source.is_busy for source in self._maps.sources)

    def _display(self, text: str, widget: w.Widget | None = None) -> None:
        self.follow()
        super()._display(text, widget)

    def _select_most_moved(self) -> None:
        overlap = self._differences.rows["overlap"]
        count = min(int(np.ceil(MOST_MOVED * len(overlap))), int((overlap < 1).sum()))
        first, second = self._maps.shown
        if not first:
            return
        rows = self._differences.rows_of(0, first.points[ENTITY].to_numpy())
        is_chosen = (rows >= 0) & (rows < count)
        self._maps.plots[0].select(np.flatnonzero(is_chosen))
        if second:
            rows_of_second = self._differences.rows_of(1, second.points[ENTITY].to_numpy())
            self._maps.plots[1].select(np.flatnonzero(np.isin(rows_of_second, rows[is_chosen])), is_echo=True)

    def _describe(self, side: int) -> None:
        plot, differences = self._maps.plots[side], self._differences
        selections.note(self._maps.sources[side].subject, plot)
        if not plot.picked or plot.request.get("is_echo"):
            return
        shown, picked = plot.picked
        rows = differences.rows_of(side, shown.points[ENTITY].to_numpy()[picked])
        self._chosen = chosen = np.sort(rows[rows >= 0])
        lacking = f"Only {differences.titles[side]} has {len(rows) - len(chosen):,} of the {len(rows):,} selected."
        parts: list[object] = [tag("p", markup.faint(lacking))] * (len(chosen) < len(rows))
        if len(chosen) == 1:
            parts.append(_changes(differences, int(chosen[0])))
        elif len(chosen):
            mean = f" Their mean overlap is {differences.rows['overlap'].iloc[chosen].mean():.0%}."
            parts += [tag("h4", f"What moved most of the {len(chosen):,} selected.", markup.faint(mean))]
            parts += [_table(differences, chosen[:MOST_LISTED])]
        self._listing.value = markup.join(*parts) if len(rows) else _most_moved(differences)

    def _picture(self) -> "Picture":
        from workbench_widgets.core.figures import Picture
        from workbench_widgets.map.drawing import MOST_IN_A_STILL, draw_map

        figure = Picture(12, 5.5)
        for axes, title, plot in zip(figure.subplots(1, 2), self._differences.titles, self._maps.plots, strict=True):
            assert plot.shown
            draw_map(axes, replace(plot.shown, caption=title), plot.color, plot.scene, MOST_IN_A_STILL)
        return figure

    def _draw_still(self) -> Markup:
        picture = self._picture().as_html("The two maps") if all(self._maps.shown) else ""
        return markup.join(markup.text(repr(self)), picture, _most_moved(self._differences))

    def _still_state(self) -> tuple[object, bool]:
        return [shown and shown.key for shown in self._maps.shown], False


def _facts(differences: Differences) -> dict[str, str]:
    only = zip(differences.titles, differences.only, strict=True)
    return {
        f"Mean overlap of the {differences.k} nearest": f"{differences.rows['overlap'].mean():.1%}",
        "By chance": f"{100 * differences.chance:.2g}%".replace("1e+02", "100"),
        "Names in both": f"{len(differences.rows):,}",
        **{f"Only in {title}": f"{count:,}" for title, count in only},
    }


def _sampling(differences: Differences) -> str:
    is_sample = differences.candidates < len(differences.rows)
    return f"Neighbours were sought among a sample of {differences.candidates:,} of the names." * is_sample


def _summary(differences: Differences) -> Markup:
    title = tag("span", " and ".join(differences.titles), cls="title")
    meaning = "A name's overlap is the share of its nearest neighbours that are the same in both. "
    return markup.join(title, markup.facts(_facts(differences)), markup.faint(meaning, _sampling(differences)))


def _most_moved(differences: Differences) -> Markup:
    if not len(moved := np.flatnonzero(differences.rows["overlap"].iloc[:MOST_LISTED] < 1)):
        return tag("h4", "Nothing moved: every name has the same neighbours in both.")
    hint = markup.faint("Click a point for the neighbours that it kept, lost and gained. All rows are in .table.")
    return markup.join(tag("h4", "What moved most"), _table(differences, moved), hint)


def _table(differences: Differences, rows: np.ndarray) -> Markup:
    def cells(row: int) -> list[Any]:
        changes = differences.changes(row)
        lists = (", ".join(_titles(differences, own[:3])) for own in (changes.lost, changes.gained))
        return [*_titles(differences, [row]), f"{differences.rows['overlap'].iloc[row]:.0%}", *lists]

    header = ["name", "overlap", *(f"near only in {title}" for title in differences.titles)]
    return tag("div", markup.table(header, map(cells, rows.tolist())), cls="first-rows moved")


def _changes(differences: Differences, row: int) -> Markup:
    changes, (first, second) = differences.changes(row), differences.titles
    lists = {
        "Near in both": changes.kept,
        f"Near only in {first}": changes.lost,
        f"Near only in {second}": changes.gained,
    }
    columns = (
        tag("div", tag("h4", f"{title} ({len(own)})"), ", ".join(_titles(differences, own)))
        for title, own in lists.items()
    )
    overlap = markup.faint(f" has an overlap of {differences.rows['overlap'].iloc[row]:.0%}.")
    return markup.join(tag("h4", *_titles(differences, [row]), overlap), tag("div", *columns, cls="side-by-side moved"))


def _titles(differences: Differences, rows: list[int]) -> list[str]:
    return titles(differences.rows.iloc[rows])
