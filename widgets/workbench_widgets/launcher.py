"""A form that starts a run, and shows the Python that would do the same."""

from collections.abc import Mapping
from functools import partial

import ipywidgets as w

from workbench import datasets, home
from workbench.embedding import planning
from workbench.embedding.spec import MAIN_SETTINGS, Embedding
from workbench.errors import InputError, SpecError
from workbench.graphs.graph import Graph
from workbench.graphs.readers import read_edges
from workbench.jobs.admission import room_for_a_run
from workbench.rules import Rule
from workbench.run import Run
from workbench.training import train
from workbench.units import counted, show_bytes
from workbench_widgets import markup
from workbench_widgets.handles import dashboard_of
from workbench_widgets.live import View, button, row, show_if

BUILT_IN, FILE = "WordNet nouns (built in)", "An edge list file"


class Launcher(View):
    """Choose data and settings, see the estimate, and press Start. `run` is then the run that it started.

    `graphs` offers your own graphs too, by the names of their variables.
    """

    def __init__(self, graphs: Mapping[str, Graph] | None = None) -> None:
        if graphs is not None and not (
            isinstance(graphs, Mapping) and all(isinstance(g, Graph) for g in graphs.values())
        ):
            raise InputError('Launcher takes a dict of graphs, as in Launcher({"graph": graph}).')
        self.run: Run | None = None
        self._graphs = dict(graphs or {})
        self._loaded: tuple[str, Graph] | None = None
        self._data = w.Dropdown(options=[*self._graphs, BUILT_IN, FILE], description="data", **_look())
        self._path = w.Text(description="file", placeholder="edges.tsv", continuous_update=False, **_look())
        rules = Embedding._rules()
        self._fields = {name: _field(name, rules[name]) for name in MAIN_SETTINGS}
        self._estimate, self._code, self._started = w.HTML(), w.HTML(), w.VBox()
        self._start = button("Start", self.act(self._launch), "primary")
        form = w.VBox([self._data, self._path, *self._fields.values()])
        super().__init__(
            w.HTML(
                markup.join(
                    markup.tag("span", "New run", cls="title"), markup.faint("Empty fields are chosen from the data.")
                )
            ),
            row(form, w.VBox([self._estimate, self._code, row(self._start)]), cls="side-by-side"),
            self._started,
        )
        for control in (self._data, self._path, *self._fields.values()):
            control.observe(self.act(self._preview), "value")
        self.act(self._preview)()

    def close(self) -> None:
        self._started.children = []  # a run's dashboard is shared with the cells that display it
        super().close()

    def _graph(self) -> tuple[str, Graph]:
        """The chosen graph, and the Python that gives it."""
        choice, path = self._data.value, self._path.value.strip()
        if choice in self._graphs:
            return choice, self._graphs[choice]
        if choice == FILE and not path:
            raise InputError("Type the path of an edge list, and press Enter.")
        code, load = (
            (f"wb.read_edges({path!r})", partial(read_edges, path))
            if choice == FILE
            else ("wb.datasets.wordnet()", datasets.wordnet)
        )
        if not self._loaded or self._loaded[0] != code:
            self._loaded = code, load()
        return self._loaded

    def _spec(self) -> Embedding:
        given = {}
        for name, field in self._fields.items():
            if text := (field.value or "").strip():
                kind = Embedding._rules()[name].kind or str
                try:
                    given[name] = kind(text)
                except ValueError:
                    raise SpecError(f"{name} must be a {'whole ' * (kind is int)}number, and it is {text!r}.") from None
        return Embedding(**given)

    def _preview(self) -> None:
        show_if(self._path, self._data.value == FILE)
        self._start.disabled, self._estimate.value, self._code.value = True, "", ""
        (source, graph), spec, room = self._graph(), self._spec(), room_for_a_run(home.locate())
        settings = planning.plan(spec, graph._folder, room)
        for name, field in self._fields.items():
            if isinstance(field, w.Text):
                field.placeholder = "random" if name == "seed" else str(getattr(settings, name) or "none")
        facts = {
            "data": f"{counted(graph.num_entities, 'entity', 'entities')}, {counted(graph.num_edges['train'], 'edge')}",
            "memory": f"about {show_bytes(planning.memory_estimate(settings, graph._folder))} of {show_bytes(room)}",
            "disk": f"about {show_bytes(planning.disk_estimate(settings, graph._folder))}",
        }
        self._estimate.value, self._start.disabled = markup.facts(facts), False
        code = f"import workbench as wb\n\ngraph = {source}\nrun = wb.train(graph, wb.{spec!r})\nrun".replace(
            "graph = graph\n", ""
        )
        self._code.value = markup.join(markup.tag("h4", "The same in Python"), markup.tag("pre", code, cls="code"))

    def _launch(self) -> None:
        self.run = train(self._graph()[1], self._spec())
        self._started.children = [dashboard_of(self.run)]


def _look() -> dict[str, dict[str, str]]:
    return {"style": {"description_width": "135px"}, "layout": {"width": "330px"}}


def _field(name: str, rule: Rule) -> w.Widget:
    if rule.words:
        automatic = [] if name == "model" else [("automatic", "")]
        return w.Dropdown(
            options=[*automatic, *((word, word) for word in rule.words)], description=name, tooltip=rule.help, **_look()
        )
    return w.Text(description=name, tooltip=rule.help, continuous_update=False, **_look())
