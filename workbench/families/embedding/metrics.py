"""Make the table of `model.metrics` from the sums that a worker returns, and estimate the work of computing those."""

from typing import TYPE_CHECKING

from workbench.models.model import Model
from workbench.store.files import Json

if TYPE_CHECKING:
    import pandas as pd

GROUPINGS = ("relation", "degree")
ROWS = ("both", "tail", "head")
# What a worker adds up for each group and side: four sums over edges, and then four over distinct queries, such as
# (head, relation, ?). The baseline ranks by popularity.
SUMS = ("count", "mrr", "hits", "baseline_mrr", "queries", "recall", "ndcg", "baseline_recall")

# Work is counted in the multiply-adds of a matrix multiplication that would take as long.
QUICK_WORK = 5e9  # about a second, which needs no job and no progress bar
WORK_TO_RANK_A_SCORE = 100
WORK_TO_COUNT_AN_EDGE = 5000


def count_scores(model: Model, split: str) -> int:
    """Return the number of scores needed to rank either the heads or the tails of a split: edges × entities.

    A model that does more for each query, such as reranking, adds the scores that would take as long.
    """
    num_edges = model.data.num_edges.get(split, model.settings["holdout"])
    return num_edges * (model.data.num_entities + getattr(model, "_extra_scores", 0))


def estimate_metrics_work(model: Model, split: str) -> float:
    """Estimate the work of `model.metrics(split)`, which is roughly edges × entities × dim."""
    scoring = count_scores(model, split) * (model.settings["dim"] + WORK_TO_RANK_A_SCORE)
    counting = WORK_TO_COUNT_AN_EDGE * sum(model.data.num_edges.values())
    return scoring + counting


def metrics_table(sums: Json, by: str | None, k: int) -> "pd.DataFrame":
    """Turn sums into means. For each of the GROUPINGS, `sums` lists [a group's name, its [sides, SUMS] sums]."""
    import numpy as np
    import pandas as pd

    if by:
        group_names, group_sums = zip(*sums[by], strict=True)
        by_side = np.array(group_sums)
        index = pd.MultiIndex.from_product([group_names, ROWS], names=[by, "side"])
    else:
        _, group_sums = zip(*sums["relation"], strict=True)
        by_side = np.sum(group_sums, axis=0, keepdims=True)  # one group of all relations
        index = pd.Index(ROWS, name="side")
    both_sides = by_side.sum(axis=1, keepdims=True)
    rows = np.concatenate([both_sides, by_side], axis=1).reshape(-1, len(SUMS))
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
