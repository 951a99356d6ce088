"""Ask a finished model how good it is, which links it predicts, and what speaks for them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import ipywidgets as w
import pandas as pd

from workbench.errors import InputError
from workbench.families.embedding.calls import relations_at
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.views.scores import Scores
from workbench.graphs.calls import search
from workbench.graphs.layout import GraphFolder
from workbench.jobs import queries
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, row, show_if
from workbench_widgets.core.markup import Markup
from workbench_widgets.core.names import titles
from workbench_widgets.runs import summary

ROWS, FEWEST_NEW, MATCHES = 15, 5, 30
MOST_EDGES_UNASKED = 2_000_000  # with more, paths are sought only for a link that the reader picks


class Explorer(View):
    """A model's metrics beside popularity, and the likeliest links of an entity, with paths as evidence.

    model: a graph embedding.

    >>> view = wb.widgets.Explorer(model)
    """

    def __init__(self, model: EmbeddingModel) -> None:
        if not isinstance(model, EmbeddingModel):
            raise InputError("Explorer takes a graph embedding, from run.result() or wb.open_model.")
        self._model = model
        self._search = w.Text(placeholder="Search by name", continuous_update=False, layout={"width": "170px"})
        self._entity = w.Dropdown(layout={"width": "300px"})
        sides = {"as head of": "tail", "as tail of": "head"} if model.data.directed else {"linked by": "tail"}
        self._side = w.Dropdown(options=sides, layout={"width": "110px"})
        self._relation = w.Dropdown(layout={"width": "240px"})
        self._links, self._neighbors = w.HTML(), w.HTML()
        self._hide = w.Checkbox(description="Hide known links", indent=False, layout={"width": "auto"})
        controls = row(self._search, self._entity, self._side, self._relation, self._hide)
        title = w.HTML(markup.tag("span", repr(model), cls="title"))
        self._link, self._paths = w.Dropdown(description="Paths to", layout={"width": "370px"}), w.HTML()
        self._scores, self._reasons = Scores(model, self._redraw_still), summary.reasons_list(model.settings)
        lists = row(self._links.add_class("links"), self._neighbors, cls="side-by-side")
        evidence = row(self._link), self._paths.add_class("paths")
        heading = w.HTML(markup.tag("h4", "Links"))
        super().__init__(title, self._scores, heading, controls, lists, *evidence, w.HTML(self._reasons))
        self._is_adjusting = False
        self._chosen_relation: str | None = None  # by the reader, and kept for each entity that it fits
        self._bars: dict[str, tuple[str, list[tuple[str, float]]]] = {}  # each list's title and scores
        self._search.observe(self.act(self._find), "value")
        self._entity.observe(self.act(self._show_entity), "value")
        self._side.observe(self.act(self._list_relations), "value")
        self._relation.observe(self.act(self._choose_relation), "value")
        self._hide.observe(self.act(self._predict), "value")
        self._link.observe(self.act(self._show_paths), "value")
        self.act(self._find)()

    def _draw_still(self) -> Markup:
        from workbench_widgets.core.table_figures import bars_figure

        question = f"{self._entity.label} {self._side.label} {self._relation.value or 'no relation'}"
        figure = bars_figure(dict(self._bars[key] for key in sorted(self._bars)))
        links = markup.text(question), figure.as_html("Links and neighbours"), Markup(self._paths.value)
        return markup.join(markup.text(repr(self._model)), self._scores.shown, *links, self._reasons)

    def _redraw_still(self) -> None:
        if still := getattr(self, "_still", None):
            still.keep_up()

    def _still_state(self) -> tuple[object, bool]:
        return (dict(self._bars), self._scores.shown, self._paths.value), False

    def _offer(self, control: w.Dropdown, options: Sequence[tuple[str, object]], wanted: object = None) -> None:
        self._is_adjusting = True
        try:
            control.options, values = options, [value for _, value in options]
            control.index = values.index(wanted) if wanted in values else 0 if options else None
        finally:
            self._is_adjusting = False

    def _find(self) -> None:
        graph = GraphFolder(self._model.data.path)
        found = queries.ask_frame(search(graph.path, self._search.value, MATCHES))
        if found.empty:
            raise InputError(f"No entity has “{self._search.value}” in its name.")
        rows = zip(titles(found), found["type"], found["name"], strict=True)
        self._offer(self._entity, [(f"{title} ({t})" if graph.is_typed else title, (t, n)) for title, t, n in rows])
        self._show_entity()

    def _show_entity(self) -> None:
        """It turns to the other side if only that has something to show."""
        if self._is_adjusting or not self._entity.value:
            return

        def promise(side: str) -> tuple[bool, ...]:
            found = self._relations(side)
            return self._chosen_relation in found, any(found.values()), bool(found), side == self._side.value

        sides = dict(self._side.options)
        self._offer(self._side, list(sides.items()), max(sides.values(), key=promise))
        self._list_relations()

    def _relations(self, side: str) -> dict[str, int]:
        found = queries.ask_frame(relations_at(self._model.data.path, self._entity.value, side))
        return dict(found.itertuples(index=False))

    def _choose_relation(self) -> None:
        if not self._is_adjusting:
            self._chosen_relation = self._relation.value
            self._predict()

    def _list_relations(self) -> None:
        if self._is_adjusting or not self._entity.value:
            return
        options = [(f"{name} ({n:,} known)", name) for name, n in self._relations(self._side.value).items()]
        self._offer(self._relation, options, self._chosen_relation)
        self._show_neighbors()
        self._predict()

    def _show_neighbors(self) -> None:
        try:
            near = self._model.neighbors(self._entity.value, ROWS)
        except InputError as error:  # it has no training edge
            self._bars, self._neighbors.value = {}, markup.faint(str(error))
            return
        self._bars = {"neighbours": ("Nearest neighbours", list(zip(titles(near), near["score"], strict=True)))}
        self._neighbors.value = _listing("Nearest neighbours", near, similarity=[f"{s:.3f}" for s in near["score"]])

    def _predict(self) -> None:
        if self._is_adjusting:
            return
        side, given = self._side.value, "head" if self._side.value == "tail" else "tail"
        if self._relation.value is None:
            end = f"the {given}" if self._model.data.directed else "an end"
            self._links.value = markup.faint(f"An entity of this type is never {end} of an edge.")
            self._offer_links([], None)
            return
        predict = partial(self._model.predict, **{given: self._entity.value}, relation=self._relation.value)
        found = predict(k=ROWS).assign(known=False) if self._hide.value else predict(k=ROWS, known=True)
        if (~found["known"]).sum() < FEWEST_NEW and len(new := predict(k=FEWEST_NEW).assign(known=False)):
            found = pd.concat([found[found["known"]], new]).sort_values("score", ascending=False, kind="stable")
        order = "Most popular" if "ranked_by" in found else "Likeliest"
        title = f"{order} {side if self._model.data.directed else 'link'}s"
        rows = zip(titles(found), found["score"], found["known"], strict=True)
        self._bars["links"] = f"{title} (✓ known)", [(name + " ✓" * known, score) for name, score, known in rows]
        marks = [markup.faint("✓ known") if known else markup.tag("b", "new") for known in found["known"]]
        self._links.value = _listing(title, found, score=[f"{score:.2f}" for score in found["score"]], link=marks)
        names = [(self._type_of_answers(), name) for name in found["name"]]
        options = [option for option in zip(titles(found), names, strict=True) if option[1] != self._entity.value]
        new_ones = (name for name, known in zip(names, found["known"], strict=True) if not known)
        self._offer_links(options, next((name for name in new_ones if name != self._entity.value), None))

    def _type_of_answers(self) -> str:
        """The relation's type at the end that the entity is not at."""
        graph = GraphFolder(self._model.data.path)
        relation = graph.manifest["relations"][graph.relation_names.index(self._relation.value)]
        head, tail = (graph.type_names[relation[end]] for end in ("head", "tail"))
        return tail if self._entity.value[0] == head else head

    def _offer_links(self, options: list[tuple[str, Any]], likeliest_new: object) -> None:
        show_if(self._link, options)
        if self._model.data.num_edges["train"] > MOST_EDGES_UNASKED:
            options, likeliest_new = [("choose a link", ()), *options], None
        self._offer(self._link, options, likeliest_new)
        self._show_paths()

    def _show_paths(self) -> None:
        if self._is_adjusting:
            return
        self._paths.value = ""
        if self._link.value:
            paths = self._model.paths(self._entity.value, self._link.value)["path"]
            nothing = markup.faint("No path of up to four training edges joins the two.")
            self._paths.value = markup.join(*(markup.tag("div", path) for path in paths)) or nothing


def _listing(title: str, found: pd.DataFrame, **columns: Sequence[object]) -> Markup:
    shown = {"display name": found["display_name"].fillna("")} if "display_name" in found else {}
    shown |= {"name": found["name"], **columns}
    return markup.join(markup.tag("h4", title), markup.table(list(shown), zip(*shown.values(), strict=True)))
