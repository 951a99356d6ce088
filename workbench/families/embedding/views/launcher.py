"""A form that starts a run, and shows the Python that would do the same."""

import time
from collections.abc import Mapping
from keyword import iskeyword

import ipywidgets as w
from IPython import get_ipython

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
from workbench_widgets.markup import Markup

BUILT_IN, FILE = "WordNet nouns (built in)", "An edge list file"
DOUBLE_CLICK_SECONDS = 1.5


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
        self._last_start: tuple[str, float] = ("", 0)  # its Python, and when
        self._data = w.Dropdown(options=[*self._graphs, BUILT_IN, FILE], description="data", **_look())
        self._path = w.Text(description="file", placeholder="edges.tsv", continuous_update=False, **_look())
        rules = Embedding._rules()
        self._fields = {name: _field(name, rules[name]) for name in MAIN_SETTINGS}
        self._estimate, self._code, self._started = w.HTML(), w.HTML(), w.VBox()
        self._start = button("Start", self.act(self._launch), "primary")
        form = w.VBox([self._data, self._path, *self._fields.values()])
        hint = markup.faint("Empty fields are chosen from the data.")
        title = w.HTML(markup.join(markup.tag("span", "New run", cls="title"), hint), layout={"flex": "1 1 auto"})
        # Leaving a field checks it. So Start is never disabled and never moves, or the click that leaves would be lost.
        super().__init__(
            row(form, w.VBox([self._estimate, self._code]), cls="side-by-side"),
            self._started,
            head=w.HBox([title, self._start]),
        )
        for control in (self._data, self._path, *self._fields.values()):
            control.observe(self.act(self._preview), "value")
        self.act(self._preview)()

    def close(self) -> None:
        if hasattr(self, "_started"):
            self._started.children = []  # a run's dashboard is shared with the cells that display it
        super().close()

    def _graph(self) -> tuple[str, Graph]:
        """The chosen graph, and the Python that gives it. A file is read as it is now, which is quick if unchanged."""
        choice, path = self._data.value, self._path.value.strip()
        if choice in self._graphs:
            return _python_for(choice, self._graphs[choice]), self._graphs[choice]
        if choice == BUILT_IN:
            return "wb.datasets.wordnet()", datasets.wordnet()
        if not path:
            raise InputError("Type the path of an edge list, and press Enter.")
        return f"wb.read_edges({path!r})", read_edges(path)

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

    def _preview(self) -> tuple[Graph, Embedding, str]:
        show_if(self._path, self._data.value == FILE)
        self._estimate.value, self._code.value = "", ""
        (source, graph), room = self._graph(), room_for_a_run(home.locate())
        settings = planning.plan(spec := self._spec()._suited_to(graph._folder), graph._folder, room)
        for name, field in self._fields.items():
            if isinstance(field, w.Text):
                field.placeholder = "random" if name == "seed" else str(getattr(settings, name) or "none")
        facts = {
            "data": f"{counted(graph.num_entities, 'entity', 'entities')}, {counted(graph.num_edges['train'], 'edge')}",
            "memory": f"about {show_bytes(planning.memory_estimate(settings, graph._folder))} of {show_bytes(room)}",
            "disk": f"about {show_bytes(planning.disk_estimate(settings, graph._folder))}",
        }
        self._estimate.value = markup.facts(facts)
        reading = "" if source == "graph" else f"graph = {source}\n"
        code = f"import workbench as wb\n\n{reading}run = wb.train(graph, wb.{spec!r})\nrun"
        self._code.value = markup.join(markup.tag("h4", "The same in Python"), markup.tag("pre", code, cls="code"))
        return graph, spec, code

    def _launch(self) -> None:
        clicked = time.monotonic()
        graph, spec, code = self._preview()
        python = f"{code} on {graph._folder.path}"
        if python != self._last_start[0] or clicked > self._last_start[1] + DOUBLE_CLICK_SECONDS:
            self.run = train(graph, spec)
            self._started.children = [dashboard_of(self.run)]
            self._last_start = python, time.monotonic()
            self.follow()

    def _draw_still(self) -> Markup:
        from workbench_widgets.table_figures import table_figure

        rows = [["data", self._path.value if self._data.value == FILE else self._data.value]]
        rows += [[name, field.value or "automatic"] for name, field in self._fields.items()]
        started = (view._draw_still() for view in self._started.children)
        return markup.join(table_figure("New run", rows).as_html("The form"), Markup(self._code.value), *started)

    def _still_state(self) -> tuple[object, bool]:
        state, is_changing = self._started.children[0]._still_state() if self._started.children else (None, False)
        return (self._code.value, state), is_changing


def _python_for(label: str, graph: Graph) -> str:
    """A variable that holds the graph or, failing that, a call that opens it."""
    shell = get_ipython()
    variables = shell.user_ns if shell else {label: graph}
    names = (name for name in (label, *variables) if variables.get(name) is graph and isinstance(name, str))
    usable = (name for name in names if name.isidentifier() and not iskeyword(name) and not name.startswith("_"))
    return next(usable, f"wb.Graph({str(graph._folder.path)!r})")


def _look() -> dict[str, dict[str, str]]:
    return {"style": {"description_width": "135px"}, "layout": {"width": "330px"}}


def _field(name: str, rule: Rule) -> w.Widget:
    if rule.words:
        options = [("automatic", ""), *((word, word) for word in rule.words)]
        return w.Dropdown(options=options, description=name, tooltip=rule.help, **_look())
    return w.Text(description=name, tooltip=rule.help, continuous_update=False, **_look())
