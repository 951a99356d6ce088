"""A form that starts a run, and shows the Python that would do the same."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from keyword import iskeyword
from typing import cast

import ipywidgets as w
from IPython import get_ipython

from workbench.errors import InputError, SpecError
from workbench.families.embedding.spec import MAIN_SETTINGS, Embedding
from workbench.families.embedding.views.file_form import FileForm, Unanswered
from workbench.graphs.built_in import wordnet
from workbench.graphs.graph import Graph
from workbench.jobs.admission import room_for_a_run
from workbench.jobs.run import Run
from workbench.models.family import family_for
from workbench.models.plans import check_fits
from workbench.models.spec import Setting, settings_of
from workbench.models.training import train
from workbench.store import home
from workbench.units import counted, show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, button, row, show_if
from workbench_widgets.core.markup import Markup
from workbench_widgets.data.view import introduction, warnings_of
from workbench_widgets.runs.dashboard import dashboard_of

BUILT_IN, FILE = "WordNet nouns (built in)", "An edge list file"
DOUBLE_CLICK_SECONDS = 1.5
USUAL_HINT = markup.faint("Empty fields are chosen from the data.")


class Launcher(View):
    """Choose data and settings, see the estimate, and press Start. `run` is then the run that it started.

    It shows how the data was read. If a file leaves doubt, each likely reading has a button.

    graphs: your own to offer too, by the names of their variables.

    >>> view = wb.widgets.Launcher({"graph": graph})
    """

    def __init__(self, graphs: Mapping[str, Graph] | None = None) -> None:
        are_graphs = isinstance(graphs, Mapping) and all(isinstance(graph, Graph) for graph in graphs.values())
        if graphs is not None and not are_graphs:
            raise InputError('Launcher takes a dict of graphs, as in Launcher({"graph": graph}).')
        self.run: Run | None = None
        self._graphs = dict(graphs or {})
        self._last_start: tuple[str, float] = ("", 0)  # its Python, and when
        self._data = w.Dropdown(options=[*self._graphs, BUILT_IN, FILE], description="data", **_look())
        self._file = FileForm(preview := self._handler(self._preview), _look)
        self._fields = {name: _field(name, settings_of(Embedding)[name]) for name in MAIN_SETTINGS}
        self._reading, self._estimate, self._code, self._started = w.HTML(), w.HTML(), w.HTML(), w.VBox()
        self._start = button("Start", self._handler(self._launch), "primary")
        form = w.VBox([self._data, self._file.path, self._file.options, *self._fields.values()])
        outcome = w.VBox([self._reading, self._file.questions, self._estimate, self._code]).add_class("wide")
        self._title = w.HTML(layout={"flex": "1 1 auto"})
        # Leaving a field checks it. So Start is never disabled and never moves, or the click that leaves would be lost.
        body = row(form, outcome, cls="side-by-side")
        super().__init__(body, self._started, head=w.HBox([self._title, self._start]))
        for control in (self._data, *self._fields.values()):
            control.observe(preview, "value")
        preview()

    def close(self) -> None:
        if hasattr(self, "_started"):
            self._started.children = []  # a run's dashboard is shared with the cells that display it
        super().close()

    def _handler(self, action: Callable[[], object]) -> Callable[..., None]:
        """As `act`. An open question is named beside Start, since an error would move its buttons under a click."""

        def attempt() -> None:
            hint = USUAL_HINT
            try:
                action()
            except Unanswered:
                hint = markup.tag("b", "Choose how the file is to be read, and then press Start.")
            finally:
                self._title.value = markup.join(markup.tag("span", "New run", cls="title"), hint)

        return self.act(attempt)

    def _graph(self) -> tuple[str, Graph]:
        """The chosen graph, and the Python that gives it."""
        choice = self._data.value
        for part in (self._file.path, self._file.options, self._file.questions):
            show_if(part, choice == FILE)
        if choice in self._graphs:
            return _python_for(choice, self._graphs[choice]), self._graphs[choice]
        return ("wb.datasets.wordnet()", wordnet()) if choice == BUILT_IN else self._file.read()

    def _read(self) -> tuple[str, Graph]:
        """As `_graph`, and it shows how the graph was read."""
        shown = Markup()
        try:
            source, graph = self._graph()
            warnings = () if self._data.value == FILE else warnings_of(graph)  # a file's come with buttons
            shown = markup.join(introduction(graph), *(markup.message(text, is_note=True) for text in warnings))
        finally:
            self._reading.value = shown
        return source, graph

    def _spec(self) -> Embedding:
        given = {}
        for name, field in self._fields.items():
            if text := (field.value or "").strip():
                kind = cast(type, str if (own := settings_of(Embedding)[name]).words else own.kind)
                try:
                    given[name] = kind(text)
                except ValueError:
                    raise SpecError(f"{name} must be a {'whole ' * (kind is int)}number, and it is {text!r}.") from None
        return Embedding(**given)

    def _preview(self) -> tuple[Graph, Embedding, str]:
        self._estimate.value, self._code.value = "", ""
        (source, graph), room = self._read(), room_for_a_run(home.locate())
        family = family_for(graph, spec := self._spec())
        check_fits(plan := family.plan(family.defaults(spec, graph, None), graph, room, None), room)
        spec = replace(spec, model=plan["settings"]["model"])
        for name, field in self._fields.items():
            if isinstance(field, w.Text):
                field.placeholder = "random" if name == "seed" else str(plan["settings"][name] or "none")
        facts = {
            "data": f"{counted(graph.num_entities, 'entity', 'entities')}, {counted(graph.num_edges['train'], 'edge')}",
            "memory": f"about {show_bytes(plan['estimate'])} of {show_bytes(room)}",
            "disk": f"about {show_bytes(plan['disk'])}",
        }
        self._estimate.value = markup.facts(facts)
        reading = "" if source == "graph" else f"graph = {source}\n"
        code = f"import workbench as wb\n\n{reading}run = wb.train(graph, wb.{spec!r})\nrun"
        self._code.value = markup.join(markup.tag("h4", "The same in Python"), markup.tag("pre", code, cls="code"))
        return graph, spec, code

    def _launch(self) -> None:
        clicked = time.monotonic()
        graph, spec, code = self._preview()
        python = f"{code} on {graph.path}"
        if python != self._last_start[0] or clicked > self._last_start[1] + DOUBLE_CLICK_SECONDS:
            self.run = train(graph, spec)
            self._started.children = [dashboard_of(self.run)]
            self._last_start = python, time.monotonic()
            self.follow()

    def _draw_still(self) -> Markup:
        from workbench_widgets.core.table_figures import table_figure

        rows = [["data", self._file.path.value if self._data.value == FILE else self._data.value]]
        rows += [[name, field.value or "automatic"] for name, field in self._fields.items()]
        started = (view._draw_still() for view in self._started.children)
        form = table_figure("New run", rows).as_html("The form")
        return markup.join(form, Markup(self._reading.value), Markup(self._code.value), *started)

    def _still_state(self) -> tuple[object, bool]:
        state, is_changing = self._started.children[0]._still_state() if self._started.children else (None, False)
        return (self._reading.value, self._code.value, state), is_changing


def _python_for(label: str, graph: Graph) -> str:
    """A variable that holds the graph or, failing that, a call that opens it."""
    shell = get_ipython()
    variables = shell.user_ns if shell else {label: graph}
    names = (name for name in (label, *variables) if variables.get(name) is graph and isinstance(name, str))
    usable = (name for name in names if name.isidentifier() and not iskeyword(name) and not name.startswith("_"))
    return next(usable, f"wb.Graph({str(graph.path)!r})")


def _look() -> dict[str, dict[str, str]]:
    return {"style": {"description_width": "135px"}, "layout": {"width": "330px"}}


def _field(name: str, setting: Setting) -> w.Widget:
    if setting.words:
        options = [("automatic", ""), *((word, word) for word in setting.words)]
        return w.Dropdown(options=options, description=name, tooltip=setting.describe(), **_look())
    return w.Text(description=name, tooltip=setting.describe(), continuous_update=False, **_look())
