"""What every list of edges goes through before shares are drawn from it at random, and it is stored."""

from workbench.graphs.worker.by_time import split_by_time
from workbench.graphs.worker.edges import EdgeSource
from workbench.graphs.worker.leakage import Reverses, drop_leaked_edges, refuse_emptied_splits
from workbench.graphs.worker.listed import ListedSplits
from workbench.graphs.worker.undirected import merge_copies

ABOUT_REVERSES = (
    "Such a graph usually wants directed=False. If an edge and its reverse are two facts, pass directed=True."
)


def clean(splits: ListedSplits, shares: dict[str, float], reverses: Reverses, is_weighted: bool) -> EdgeSource:
    """Leave out non-edges, undirected copies and leaked edges. Returns what `drop_leaked_edges` does.

    Edges with times are first split by the `shares`, so that no later copy adds to the weight of a training edge.
    """
    remedy = "Keep the {split} edges out of the other splits, or pass a share such as {split}=0.1."
    if is_weighted:
        splits.drop_zero_weights()
    if splits.times and shares:
        split_by_time(splits, shares)
    if reverses == "same" and not splits.times:
        merge_copies(splits, is_weighted)
    joined_in_training = drop_leaked_edges(splits, reverses, ABOUT_REVERSES)
    if reverses != "different":
        remedy += " If an edge and its reverse are two facts, pass directed=True."
    refuse_emptied_splits(splits, remedy)
    if reverses == "same" and splits.times:  # only now, since a merged edge has just the first of its times
        merge_copies(splits, is_weighted)
    return joined_in_training
