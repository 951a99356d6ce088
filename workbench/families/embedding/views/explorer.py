"""The view of a trained graph embedding: its metrics, the links that it predicts, and the paths that support them.

Each control fills the next: search -> entity -> side -> relation -> predicted links -> paths to one of them.
An entity is a pair of its type and name. The side is the one that is predicted: "tail" if the entity is the head.
"""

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
from workbench_widgets.core.family_views import contribution
from workbench_widgets.core.live_view import View, row, show_if
from workbench_widgets.core.markup import Markup
from workbench_widgets.core.names import titles
from workbench_widgets.runs import summary

TOP_K = 15  # rows in the tables of links and neighbours
MIN_NEW_LINKS = 5  # shown even if known links outrank them
MAX_SEARCH_RESULTS = 30
MAX_EDGES_FOR_AUTOMATIC_PATHS = 2_000_000  # with more, paths are sought only for a link that the user picks


class Explorer(View):
    """A model's metrics beside popularity, and the top predicted links of an entity, with paths as evidence.

    A reranker's links have their probabilities, and its reasons in the place of the paths.

    model: a graph embedding, or a reranker.

    >>> view = wb.widgets.Explorer(model)
    """

    def __init__(self, model: EmbeddingModel) -> None:
        if not isinstance(model, EmbeddingModel):
            raise InputError("Explorer takes a graph embedding, from run.result() or wb.open_model.")
        self._model = model
        self._is_setting_options = False  # while true, a change of a dropdown is not the user's, and is ignored
        self._chosen_relation: str | None = None  # the user's last choice, kept for any later entity that can have it
        self._bars: dict[str, tuple[str, list[tuple[str, float]]]] = {}  # each table's title and scores, for snapshots

        self._link_reasons = contribution("link_reasons", model)  # None for a model that cannot explain a score

        self._search = w.Text(placeholder="Search by name", continuous_update=False, layout={"width": "170px"})
        self._entity = w.Dropdown(layout={"width": "300px"})
        sides = {"as head of": "tail", "as tail of": "head"} if model.data.directed else {"linked by": "tail"}
        self._side = w.Dropdown(options=sides, layout={"width": "110px"})
        self._relation = w.Dropdown(layout={"width": "240px"})
        self._hide = w.Checkbox(
            bool(self._link_reasons), description="Hide known links", indent=False, layout={"width": "auto"}
        )
        self._links = w.HTML().add_class("links")
        self._neighbors = w.HTML()
        self._link = w.Dropdown(description="Why" if self._link_reasons else "Paths to", layout={"width": "370px"})
        self._paths = w.HTML().add_class("paths")
        name, _, remark = repr(model).partition("\n")
        title = w.HTML(markup.join(markup.tag("span", name, cls="title"), markup.faint(remark)))
        self._scores = Scores(model, self._update_snapshot)
        self._reasons = summary.reasons_list(model.settings)
        super().__init__(
            title,
            self._scores,
            w.HTML(markup.tag("h4", "Links")),
            row(self._search, self._entity, self._side, self._relation, self._hide),
            row(self._links, self._neighbors, cls="side-by-side"),
            row(self._link),
            self._paths,
            w.HTML(self._reasons),
        )

        self._search.observe(self.act(self._find_entities), "value")
        self._entity.observe(self.act(self._show_entity), "value")
        self._side.observe(self.act(self._list_relations), "value")
        self._relation.observe(self.act(self._choose_relation), "value")
        self._hide.observe(self.act(self._show_links), "value")
        self._link.observe(self.act(self._show_paths), "value")
        self.act(self._find_entities)()

    def _draw_snapshot(self) -> Markup:
        from workbench_widgets.core.table_figures import bars_figure

        query = f"{self._entity.label} {self._side.label} {self._relation.value or 'no relation'}"
        figure = bars_figure(dict(self._bars[key] for key in sorted(self._bars)))
        image = figure.as_html("Links and neighbours")
        return markup.join(
            markup.text(repr(self._model)),
            self._scores.shown,
            markup.text(query),
            image,
            Markup(self._paths.value),
            self._reasons,
        )

    def _update_snapshot(self) -> None:
        if snapshot := getattr(self, "_snapshot", None):  # the metrics may arrive before the constructor has finished
            snapshot.keep_up()

    def _snapshot_state(self) -> tuple[object, bool]:
        return (dict(self._bars), self._scores.shown, self._paths.value), False

    def _set_options(self, dropdown: w.Dropdown, options: Sequence[tuple[str, object]], wanted: object = None) -> None:
        """Fill a dropdown, and select the value `wanted` if it is among the options, or else the first."""
        self._is_setting_options = True
        try:
            dropdown.options = options
            values = [value for _, value in options]
            if wanted in values:
                dropdown.index = values.index(wanted)
            else:
                dropdown.index = 0 if options else None
        finally:
            self._is_setting_options = False

    def _find_entities(self) -> None:
        graph = GraphFolder(self._model.data.path)
        matches = queries.ask_frame(search(graph.path, self._search.value, MAX_SEARCH_RESULTS))
        if matches.empty:
            raise InputError(f"No entity has “{self._search.value}” in its name.")
        options = []
        for label, entity_type, name in zip(titles(matches), matches["type"], matches["name"], strict=True):
            options.append((f"{label} ({entity_type})" if graph.is_typed else label, (entity_type, name)))
        self._set_options(self._entity, options)
        self._show_entity()

    def _show_entity(self) -> None:
        """Show the chosen entity, and switch to the other side if only that has something to show."""
        if self._is_setting_options or not self._entity.value:
            return

        def preference(side: str) -> tuple[bool, ...]:
            link_counts = self._known_links_by_relation(side)
            has_chosen_relation = self._chosen_relation in link_counts
            has_known_links = any(link_counts.values())
            return has_chosen_relation, has_known_links, bool(link_counts), side == self._side.value

        sides = dict(self._side.options)
        self._set_options(self._side, list(sides.items()), max(sides.values(), key=preference))
        self._list_relations()

    def _known_links_by_relation(self, side: str) -> dict[str, int]:
        """Return the entity's number of known links in each relation where this side can be predicted for it."""
        counts = queries.ask_frame(relations_at(self._model.data.path, self._entity.value, side))
        return dict(counts.itertuples(index=False))

    def _choose_relation(self) -> None:
        if not self._is_setting_options:
            self._chosen_relation = self._relation.value
            self._show_links()

    def _list_relations(self) -> None:
        if self._is_setting_options or not self._entity.value:
            return
        link_counts = self._known_links_by_relation(self._side.value)
        options = [(f"{name} ({count:,} known)", name) for name, count in link_counts.items()]
        self._set_options(self._relation, options, self._chosen_relation)
        self._show_neighbors()
        self._show_links()

    def _show_neighbors(self) -> None:
        try:
            neighbors = self._model.neighbors(self._entity.value, TOP_K)
        except InputError as error:  # it has no training edge
            self._bars = {}
            self._neighbors.value = markup.faint(str(error))
            return
        title = "Nearest neighbours"
        self._bars = {"neighbours": (title, list(zip(titles(neighbors), neighbors["score"], strict=True)))}
        similarities = [f"{score:.3f}" for score in neighbors["score"]]
        self._neighbors.value = _entity_table(title, neighbors, similarity=similarities)

    def _show_links(self) -> None:
        if self._is_setting_options:
            return
        predicted_side = self._side.value
        entity_side = "head" if predicted_side == "tail" else "tail"
        is_directed = self._model.data.directed
        if self._relation.value is None:
            role = f"the {entity_side}" if is_directed else "an end"
            self._links.value = markup.faint(f"An entity of this type is never {role} of an edge.")
            self._set_path_targets([], None)
            return

        links = self._predict_links(entity_side)
        order = "Most popular" if "ranked_by" in links else "Likeliest"
        title = f"{order} {predicted_side}s" if is_directed else f"{order} links"
        rows = zip(titles(links), links.get("probability", links["score"]), links["known"], strict=True)
        bars = [(f"{label} ✓" if is_known else label, score) for label, score, is_known in rows]
        self._bars["links"] = (f"{title} (✓ known)", bars)
        if "probability" in links:
            figures = {"probability, if one is missing": [f"{probability:.1%}" for probability in links["probability"]]}
        else:
            figures = {"score": [f"{score:.2f}" for score in links["score"]]}
        marks = [markup.faint("✓ known") if is_known else markup.tag("b", "new") for is_known in links["known"]]
        self._links.value = _entity_table(title, links, **figures, link=marks)
        self._offer_paths(links)

    def _predict_links(self, entity_side: str) -> pd.DataFrame:
        """Return the top-k links with a column `known`. If few of them are new, the best new ones are added."""
        predict = partial(self._model.predict, **{entity_side: self._entity.value}, relation=self._relation.value)
        links = predict(k=TOP_K).assign(known=False) if self._hide.value else predict(k=TOP_K, known=True)
        if (~links["known"]).sum() < MIN_NEW_LINKS:
            new_links = predict(k=MIN_NEW_LINKS).assign(known=False)
            if len(new_links):
                known_links = links[links["known"]]
                links = pd.concat([known_links, new_links]).sort_values("score", ascending=False, kind="stable")
        return links

    def _offer_paths(self, links: pd.DataFrame) -> None:
        """Offer paths to each predicted entity but the chosen one itself, starting with the best new link."""
        options = []
        best_new = None
        for label, name, is_known in zip(titles(links), links["name"], links["known"], strict=True):
            entity = (self._predicted_type(), name)
            if entity != self._entity.value and not (self._link_reasons and "ranked_by" in links):
                options.append((label, entity))
                if best_new is None and not is_known:
                    best_new = entity
        self._set_path_targets(options, best_new)

    def _predicted_type(self) -> str:
        """Return the relation's tail type if the chosen entity has its head type, and else its head type."""
        graph = GraphFolder(self._model.data.path)
        relation = graph.manifest["relations"][graph.relation_names.index(self._relation.value)]
        head_type = graph.type_names[relation["head"]]
        tail_type = graph.type_names[relation["tail"]]
        return tail_type if self._entity.value[0] == head_type else head_type

    def _set_path_targets(self, options: list[tuple[str, Any]], selected: object) -> None:
        show_if(self._link, options)
        if self._model.data.num_edges["train"] > MAX_EDGES_FOR_AUTOMATIC_PATHS:
            options = [("choose a link", ()), *options]
            selected = None
        self._set_options(self._link, options, selected)
        self._show_paths()

    def _show_paths(self) -> None:
        if self._is_setting_options:
            return
        self._paths.value = ""
        if not self._link.value:
            return
        if self._link_reasons:
            given, predicted, side = self._entity.value, self._link.value, self._side.value
            head, tail = (given, predicted) if side == "tail" else (predicted, given)
            self._paths.value = self._link_reasons((head, self._relation.value, tail), side)
            return
        paths = self._model.paths(self._entity.value, self._link.value)["path"]
        if len(paths):
            self._paths.value = markup.join(*(markup.tag("div", path) for path in paths))
        else:
            self._paths.value = markup.faint("No path of up to four training edges joins the two.")


def _entity_table(title: str, entities: pd.DataFrame, **extra_columns: Sequence[object]) -> Markup:
    """Return a heading, and a table of the entities' display names if they have any, names and extra columns."""
    columns = {}
    if "display_name" in entities:
        columns["display name"] = entities["display_name"].fillna("")
    columns |= {"name": entities["name"], **extra_columns}
    return markup.join(markup.tag("h4", title), markup.table(list(columns), zip(*columns.values(), strict=True)))
