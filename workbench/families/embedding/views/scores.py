"""The part of a model's view that has its metrics. Only those of a small graph are waited for."""

import atexit
import threading
from collections.abc import Callable
from contextlib import suppress

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.families.embedding.metrics import QUICK_WORK, work_of
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.views.baseline_comparison import K, scorecard
from workbench.graphs.layout import GraphFolder
from workbench.jobs.bars import in_background
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import button, row, show_if
from workbench_widgets.core.markup import Markup, tag

UNASKED_WORK = 5e11  # up to a minute or so. More is done only at the press of a button
NOTHING_TO_JUDGE = (
    "This model has no validation or test edges, so nothing says how good its links are. "
    "Train with wb.Embedding(holdout=...), the number of edges to set aside."
)


class Scores(w.VBox):
    """It judges by the validation edges if there are any, which leaves the test edges unseen."""

    def __init__(self, model: EmbeddingModel, on_change: Callable[[], object]) -> None:
        self._model, self._on_change, self._given_up = model, on_change, threading.Event()
        self._text, self._start = w.HTML(), button("Work out the metrics", lambda _: self._begin())
        self._worker: threading.Thread | None = None
        self.shown = Markup()
        super().__init__([self._text, row(self._start)])
        splits = model.data.num_edges
        self._split = "valid" if "valid" in splits or model.settings["holdout"] else "test" if "test" in splits else ""
        work = work_of(model, self._split)
        show_if(self._start, self._split and work > UNASKED_WORK)
        if not self._split:
            self._show(markup.faint(NOTHING_TO_JUDGE))
        elif work <= QUICK_WORK:
            self._show(self._worked_out())
        elif work <= UNASKED_WORK:
            self._begin()
        else:
            self._show(markup.faint(f'On a graph of this size, model.metrics("{self._split}") may take minutes.'))

    def close(self) -> None:
        if hasattr(self, "_given_up"):
            self._given_up.set()
        super().close()

    def _begin(self) -> None:
        show_if(self._start, False)
        if not self._worker:
            self._show(markup.faint("Ranking them, in the background…"))
            self._worker = threading.Thread(target=self._work_in_background, name="workbench-view", daemon=True)
            atexit.register(self._end)
            self._worker.start()

    def _work_in_background(self) -> None:
        with suppress(Exception), in_background(self._given_up):  # this thread must never print
            shown = self._worked_out()
            if not self._given_up.is_set():
                self._show(shown)
                self._on_change()
        atexit.unregister(self._end)

    def _end(self) -> None:
        """Its job would outlive the kernel."""
        self._given_up.set()
        if self._worker:
            self._worker.join(2)

    def _worked_out(self) -> Markup:
        try:
            overall, by_relation = (self._model.metrics(self._split, by=by, k=K) for by in (None, "relation"))
            graph = GraphFolder(self._model.data.path)
            has_sides = graph.directed or any(own["head"] != own["tail"] for own in graph.manifest["relations"])
            return scorecard(overall, by_relation, has_sides)
        except Exception as error:  # the rest of the view is still of use
            return markup.alert(error if isinstance(error, WorkbenchError) else repr(error))

    def _show(self, content: Markup) -> None:
        edges = {"valid": "validation", "test": "test"}.get(self._split)
        self._text.value = self.shown = markup.join(tag("h4", f"On the {edges} edges") if edges else "", content)
