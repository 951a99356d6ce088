"""A form that starts a run, and shows the Python that would do the same."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from keyword import iskeyword
from typing import Any, cast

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
from workbench.models.plans import Plan, check_fits
from workbench.models.spec import Setting, settings_of
from workbench.models.training import train
from workbench.store import home
from workbench.units import counted, show_bytes
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import View, button, row, show_if
from workbench_widgets.core.markup import Markup
from workbench_widgets.data.view import introduction, warnings_of
from workbench_widgets.runs.dashboard import dashboard_of

# What the dropdown of data offers besides the user's graphs.
BUILT_IN = "WordNet nouns (built in)"
FILE = "An edge list file"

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
        self._last_start_key = ""  # identifies the settings and data that were last started
        self._last_start_time = 0.0
        preview = self._handler(self._preview)

        self._title = w.HTML(layout={"flex": "1 1 auto"})
        # A click on Start also leaves a field, which checks the form. If that disabled or moved Start, the click
        # would be lost.
        self._start = button("Start", self._handler(self._launch), "primary")
        self._data = w.Dropdown(options=[*self._graphs, BUILT_IN, FILE], description="data", **_field_style())
        self._file = FileForm(preview, _field_style)
        self._name = w.Text(description="name", placeholder="of the run", continuous_update=False, **_field_style())
        self._fields = {name: _field(name, settings_of(Embedding)[name]) for name in MAIN_SETTINGS}
        self._reading = w.HTML()  # how the data was read
        self._estimate = w.HTML()
        self._code = w.HTML()
        self._started = w.VBox()  # the dashboard of the run, once there is one
        form = w.VBox([self._data, self._file.path, self._file.options, self._name, *self._fields.values()])
        outcome = w.VBox([self._reading, self._file.question, self._estimate, self._code]).add_class("wide")
        body = row(form, outcome, cls="side-by-side")
        super().__init__(body, self._started, head=w.HBox([self._title, self._start]))
        for control in (self._data, self._name, *self._fields.values()):
            control.observe(preview, "value")
        preview()

    def close(self) -> None:
        if hasattr(self, "_started"):
            self._started.children = []  # a run's dashboard is shared with the cells that display it
        super().close()

    def _handler(self, action: Callable[[], object]) -> Callable[..., None]:
        """Wrap an action as a widget's handler, which shows any error in the view.

        An unanswered question about the file gets a hint beside Start instead, since an error message would move
        the question's buttons while the user is clicking one.
        """

        def attempt() -> None:
            hint = USUAL_HINT
            try:
                action()
            except Unanswered:
                hint = markup.tag("b", "Choose how the file is to be read, and then press Start.")
            finally:
                self._title.value = markup.join(markup.tag("span", "New run", cls="title"), hint)

        return self.act(attempt)

    def _chosen_graph(self) -> tuple[str, Graph]:
        """Return a Python expression for the chosen graph, and the graph."""
        choice = self._data.value
        for widget in (self._file.path, self._file.options, self._file.question):
            show_if(widget, choice == FILE)
        if choice in self._graphs:
            graph = self._graphs[choice]
            return _expression_for(choice, graph), graph
        if choice == BUILT_IN:
            return "wb.datasets.wordnet()", wordnet()
        return self._file.read()

    def _read_and_show_graph(self) -> tuple[str, Graph]:
        """Return what `_chosen_graph` does, and show how the graph was read, or nothing if that fails."""
        html = Markup()
        try:
            expression, graph = self._chosen_graph()
            warnings = [markup.message(text, is_note=True) for text in warnings_of(graph)]
            html = markup.join(introduction(graph), *warnings)
        finally:
            self._reading.value = html
        return expression, graph

    @property
    def _run_name(self) -> str | None:
        return self._name.value.strip() or None

    def _spec_from_fields(self) -> Embedding:
        given = {}
        for name, field in self._fields.items():
            if text := (field.value or "").strip():
                given[name] = _parse_setting(name, text)
        return Embedding(**given)

    def _preview(self) -> tuple[Graph, Embedding, str]:
        """Check the form, and show the estimate and the equivalent Python. Return the graph, spec and Python."""
        self._estimate.value = ""
        self._code.value = ""
        expression, graph = self._read_and_show_graph()
        available_memory = room_for_a_run(home.locate())
        spec = self._spec_from_fields()
        family = family_for(graph, spec)
        plan = family.plan(family.defaults(spec, graph, None), graph, available_memory, None)
        check_fits(plan, available_memory)
        spec = replace(spec, model=plan["settings"]["model"])
        self._show_plan(plan, graph, available_memory)

        assignment = "" if expression == "graph" else f"graph = {expression}\n"
        naming = f", name={self._run_name!r}" if self._run_name else ""
        code = f"import workbench as wb\n\n{assignment}run = wb.train(graph, wb.{spec!r}{naming})\nrun"
        self._code.value = markup.join(markup.tag("h4", "The same in Python"), markup.tag("pre", code, cls="code"))
        return graph, spec, code

    def _show_plan(self, plan: Plan, graph: Graph, available_memory: int) -> None:
        """Show the planned settings as the placeholders of empty fields, and the memory and disk that they need."""
        for name, field in self._fields.items():
            if isinstance(field, w.Text):
                field.placeholder = "random" if name == "seed" else str(plan["settings"][name] or "none")
        estimate = {
            "data": f"{counted(graph.num_entities, 'entity', 'entities')}, {counted(graph.num_edges['train'], 'edge')}",
            "memory": f"about {show_bytes(plan['estimate'])} of {show_bytes(available_memory)}",
            "disk": f"about {show_bytes(plan['disk'])}",
        }
        self._estimate.value = markup.facts(estimate)

    def _launch(self) -> None:
        clicked_at = time.monotonic()
        graph, spec, code = self._preview()
        key = f"{code} on {graph.path}"
        is_double_click = key == self._last_start_key and clicked_at <= self._last_start_time + DOUBLE_CLICK_SECONDS
        if is_double_click:
            return
        self.run = train(graph, spec, name=self._run_name)
        self._started.children = [dashboard_of(self.run)]
        self._last_start_key = key
        self._last_start_time = time.monotonic()
        self.follow()

    def _draw_snapshot(self) -> Markup:
        from workbench_widgets.core.table_figures import table_figure

        rows = [["data", self._file.path.value if self._data.value == FILE else self._data.value]]
        rows += [[name, field.value or "automatic"] for name, field in self._fields.items()]
        form = table_figure("New run", rows).as_html("The form")
        dashboards = [dashboard._draw_snapshot() for dashboard in self._started.children]
        return markup.join(form, Markup(self._reading.value), Markup(self._code.value), *dashboards)

    def _snapshot_state(self) -> tuple[object, bool]:
        run_state, is_changing = None, False
        if self._started.children:
            run_state, is_changing = self._started.children[0]._snapshot_state()
        return (self._reading.value, self._code.value, run_state), is_changing


def _parse_setting(name: str, text: str) -> Any:
    """Convert the text of a field to the type of its setting."""
    setting = settings_of(Embedding)[name]
    if setting.words:
        return text
    number_type = cast(type, setting.kind)
    try:
        return number_type(text)
    except ValueError:
        expected = "a whole number" if number_type is int else "a number"
        raise SpecError(f"{name} must be {expected}, and it is {text!r}.") from None


def _expression_for(label: str, graph: Graph) -> str:
    """Return the name of a variable that holds the graph, preferably `label`, or else a call that opens it."""
    shell = get_ipython()
    variables = shell.user_ns if shell else {label: graph}
    for name in (label, *variables):
        if variables.get(name) is graph and _is_public_identifier(name):
            return name
    return f"wb.Graph({str(graph.path)!r})"


def _is_public_identifier(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not iskeyword(name) and not name.startswith("_")


def _field_style() -> dict[str, dict[str, str]]:
    return {"style": {"description_width": "135px"}, "layout": {"width": "330px"}}


def _field(name: str, setting: Setting) -> w.Widget:
    """Return a dropdown for a setting that is one of a few words, and a text field for any other."""
    if setting.words:
        options = [("automatic", ""), *((word, word) for word in setting.words)]
        return w.Dropdown(options=options, description=name, tooltip=setting.describe(), **_field_style())
    return w.Text(description=name, tooltip=setting.describe(), continuous_update=False, **_field_style())
