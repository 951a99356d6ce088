"""The table of `model.baselines`, for any model that predicts links and has the embedding's `metrics`."""

from typing import TYPE_CHECKING, Any

from workbench.errors import InputError
from workbench.families.embedding import arguments, calls
from workbench.families.embedding.metrics import ROWS
from workbench.jobs import queries
from workbench.jobs.tasks import run_task
from workbench.units import whole_number

if TYPE_CHECKING:
    import pandas as pd

MODEL = "this model"
# What a worker adds up for each method and side: three sums over edges, and three over distinct queries.
BASELINE_SUMS = ("count", "mrr", "hits", "queries", "recall", "ndcg")
QUICK_STEPS = 2e8  # ranked edges × training edges: a second or two at most, which needs no job and no progress bar


def are_baselines_quick(model: Any, split: str) -> bool:
    """Say whether the baselines are done in a moment, even if every query reaches every training edge."""
    num_edges = model.data.num_edges
    return num_edges.get(split, model.settings.get("holdout") or 0) * num_edges["train"] <= QUICK_STEPS


def baselines_table(model: Any, files: Any, split: str, k: int, side: str, make_call: Any = None) -> "pd.DataFrame":
    """Return a row of metrics for the model, and one for each baseline on the splits in `files`.

    make_call: another family's call in place of `calls.baselines`, which takes that family's `files`.
    """
    import numpy as np
    import pandas as pd

    if side not in ROWS:
        raise InputError(f'side={side!r:.80} must be "tail", "head" or "both".')
    split, k = arguments.checked_split(split), whole_number("k", k, 1)
    columns = ["mrr", f"hits@{k}", f"recall@{k}", f"ndcg@{k}"]
    rows = {MODEL: model.metrics(split, k=k).loc[side, columns].tolist()}
    call = (make_call or calls.baselines)(files, split, k)
    by_method = queries.ask(call) if are_baselines_quick(model, split) else run_task("The baselines", call)
    for method, by_side in by_method.items():
        sums = np.sum([own for name, own in by_side.items() if side in (name, "both")], axis=0)
        count, mrr, hits, num_queries, recall, ndcg = sums
        rows[method] = [mrr / count, hits / count, recall / num_queries, ndcg / num_queries]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("method")
