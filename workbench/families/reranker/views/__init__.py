"""A reranker's model is shown by the embedding's explorer, which gets the reasons for a link from here."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from workbench.families.embedding.views.explorer import Explorer
from workbench.families.reranker.model import RerankerModel
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag

MOST_REASONS = 8
BAR_PIXELS = 60  # for the largest contribution

model_view = Explorer


def link_reasons(model: RerankerModel) -> Callable[[tuple[Any, str, Any], str], Markup]:
    """Return a function of an edge and the side that is predicted, which gives the table of its reasons."""
    return partial(_reasons_table, model)


def _reasons_table(model: RerankerModel, edge: tuple[Any, str, Any], side: str) -> Markup:
    reasons = model.explain(edge, side=side)
    if len(others := reasons[MOST_REASONS - 1 :]) > 1:  # added up, so that the effects still make the whole
        rest = {"rule": f"{len(others)} smaller reasons", "contribution": others["contribution"].sum(), "path": ""}
        reasons = pd.concat([reasons[: MOST_REASONS - 1], pd.DataFrame([rest])])
    largest = reasons["contribution"].abs().max() or 1
    rows = []
    for rule, hits, cases, contribution, path in reasons.drop(columns="edges").itertuples(index=False):
        bar = tag(
            "span",
            cls="raises" if contribution > 0 else "lowers",
            style=f"width: {BAR_PIXELS * abs(contribution) / largest:.0f}px",
        )
        held = (
            ""
            if pd.isna(hits)
            else markup.join(tag("div", f"{hits / cases:.0%}"), markup.faint(f"{hits:,} of {cases:,}"))
        )
        words = markup.join(tag("div", rule), markup.faint(path))
        rows.append([markup.join(bar, f"{contribution:+.2f}"), held, words])
    return tag("div", markup.table(["effect on the score", "rule held", "reason"], rows), cls="link-reasons")
