"""The part of a model's view that shows its metrics.

They are computed at once for a small graph, in the background for a larger one, and on request for a huge one.
"""

import atexit
import threading
from collections.abc import Callable
from contextlib import suppress

import ipywidgets as w

from workbench.errors import WorkbenchError
from workbench.families.embedding.baselines import are_baselines_quick
from workbench.families.embedding.metrics import QUICK_WORK, estimate_metrics_work
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.views.baseline_comparison import K, scorecard
from workbench.graphs.layout import GraphFolder
from workbench.graphs.periods import period_of
from workbench.jobs.bars import in_background
from workbench_widgets.core import markup
from workbench_widgets.core.live_view import button, row, show_if
from workbench_widgets.core.markup import Markup, tag

MAX_AUTOMATIC_WORK = 5e11  # edges × entities × dimensions, a minute or so. More waits for the press of a button
NO_HELD_OUT_EDGES = (
    "This model has no validation or test edges, so nothing says how good its links are. "
    "Train with wb.Embedding(holdout=...), the number of edges to set aside."
)


class Scores(w.VBox):
    """A model's metrics beside the baseline's. `on_change` is called when they arrive from the background."""

    def __init__(self, model: EmbeddingModel, on_change: Callable[[], object]) -> None:
        self._model = model
        self._on_change = on_change
        self._cancelled = threading.Event()
        self._worker: threading.Thread | None = None
        self._text = w.HTML()
        self._start = button("Work out the metrics", lambda _: self._start_in_background())
        self.shown = Markup()
        super().__init__([self._text, row(self._start)])
        self._split = _split_to_evaluate(model)
        work = estimate_metrics_work(model, self._split)
        show_if(self._start, self._split and work > MAX_AUTOMATIC_WORK)
        if not self._split:
            self._show(markup.faint(NO_HELD_OUT_EDGES))
        elif work <= QUICK_WORK:
            self._show(self._compute_scorecard())
        elif work <= MAX_AUTOMATIC_WORK:
            self._start_in_background()
        else:
            self._show(markup.faint(f'On a graph of this size, model.metrics("{self._split}") may take minutes.'))

    def close(self) -> None:
        if hasattr(self, "_cancelled"):
            self._cancelled.set()
        super().close()

    def _start_in_background(self) -> None:
        show_if(self._start, False)
        if not self._worker:
            self._show(markup.faint("Ranking them, in the background…"))
            self._worker = threading.Thread(target=self._work_in_background, name="workbench-view", daemon=True)
            atexit.register(self._cancel_at_exit)
            self._worker.start()

    def _work_in_background(self) -> None:
        with suppress(Exception), in_background(self._cancelled):  # this thread must never print
            content = self._compute_scorecard()
            if not self._cancelled.is_set():
                self._show(content)
                self._on_change()
        atexit.unregister(self._cancel_at_exit)

    def _cancel_at_exit(self) -> None:
        """Have the thread end its job, which would otherwise outlive the kernel."""
        self._cancelled.set()
        if self._worker:
            self._worker.join(2)

    def _compute_scorecard(self) -> Markup:
        try:
            overall = self._model.metrics(self._split, by=None, k=K)
            by_relation = self._model.metrics(self._split, by="relation", k=K)
            graph = GraphFolder(self._model.data.path)
            has_sides = graph.directed or any(
                relation["head"] != relation["tail"] for relation in graph.manifest["relations"]
            )
            is_quick = are_baselines_quick(self._model, self._split)
            baselines = self._model.baselines(self._split, k=K) if is_quick else None
            return scorecard(overall, by_relation, has_sides, baselines)
        except Exception as error:  # the rest of the view is still of use
            return markup.alert(error if isinstance(error, WorkbenchError) else repr(error))

    def _show(self, content: Markup) -> None:
        split_name = {"valid": "validation", "test": "test"}.get(self._split)
        period = period_of(GraphFolder(self._model.data.path).manifest, self._split)
        heading = tag("h4", f"On the {split_name} edges {period}".strip()) if split_name else ""
        html = markup.join(heading, content)
        self._text.value = html
        self.shown = html


def _split_to_evaluate(model: EmbeddingModel) -> str:
    """Return "valid" if there are validation edges, which leaves the test edges unseen, or else "test", or else ""."""
    splits = model.data.num_edges
    if "valid" in splits or model.settings["holdout"]:
        return "valid"
    return "test" if "test" in splits else ""
