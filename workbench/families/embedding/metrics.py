"""The table of `model.metrics`, from a worker's sums; and how much work those are."""

from typing import TYPE_CHECKING

from workbench.models.model import Model
from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd

GROUPINGS = ("relation", "degree")
ROWS = ("both", "tail", "head")
SUMS = ("count", "mrr", "hits", "baseline_mrr", "queries", "recall", "ndcg", "baseline_recall")
QUICK_WORK = 5e9  # about a second, which needs no job and no progress bar
WORK_OF_A_SCORE, WORK_OF_AN_EDGE = 100, 5000  # to rank the one and to count the other, as products that take as long


def work_of(model: Model, split: str) -> float:
    """Roughly, as edges × entities × dim."""
    edges, settings = model.data.num_edges, model.settings
    scores = edges.get(split, settings["holdout"]) * model.data.num_entities
    return scores * (settings["dim"] + WORK_OF_A_SCORE) + WORK_OF_AN_EDGE * sum(edges.values())


def metrics_table(sums: Json, by: str | None, k: int) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    titles, of_groups = zip(*sums[by or "relation"], strict=True)
    sides = np.array(of_groups) if by else np.sum(of_groups, axis=0, keepdims=True)
    rows = np.concatenate([sides.sum(axis=1, keepdims=True), sides], axis=1).reshape(-1, len(SUMS))
    index = pd.MultiIndex.from_product([titles, ROWS], names=[by, "side"]) if by else pd.Index(ROWS, name="side")
    total = pd.DataFrame(rows, index, list(SUMS))
    columns = {
        "count": total["count"].astype(int),
        "mrr": total["mrr"] / total["count"],
        f"hits@{k}": total["hits"] / total["count"],
        f"recall@{k}": total["recall"] / total["queries"],
        f"ndcg@{k}": total["ndcg"] / total["queries"],
        "baseline_mrr": total["baseline_mrr"] / total["count"],
        f"baseline_recall@{k}": total["baseline_recall"] / total["queries"],
    }
    return pd.DataFrame(columns)
