"""Choose a run's training and validation edges, and validate quickly after each epoch.

A bucket is the edges from one partition of the entities to another.
"""

from pathlib import Path

import numpy as np

from workbench.data.layout import Partitioning
from workbench.families.embedding.settings import Settings
from workbench.families.embedding.sizing import MANY_ENTITIES, validated_edges
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.popularity import ranks_by_popularity
from workbench.families.embedding.worker.evaluate.ranking import Ranker, rank_metrics
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train import old_validation
from workbench.graphs.periods import period_of
from workbench.graphs.worker.by_time import validation_edges
from workbench.graphs.worker.edges import EdgeFile, Edges, buckets_of, groups_of, write_edges
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import find_damage, seal
from workbench.store.files import Json, replacing

FEWEST_UNSEEN_EDGES = 20  # to choose the best epoch by, where a warm start leaves only some of the validation edges


def arrange_edges(
    graph: StoredGraph, settings: Settings, partitioning: Partitioning, copy: Path, holdout: Path, is_old: bool = False
) -> tuple[EdgeFile, EdgeFile | None]:
    """Return the file of the training edges, and that of the validation edges if there are any.

    copy: where to write the training edges, if a hold-out, other partitions or undirected edges call for a copy.
    holdout: where to write the edges that are held out of training, if the settings ask for some.
    is_old: whether the run was planned without a `validation_version`, and so validates as in `old_validation`.
    """
    train = graph.edge_file("train")
    valid = graph.edge_file("valid") if "valid" in graph.num_edges else None
    if settings.holdout:
        if find_damage(holdout):  # which includes its absence. The same edges are chosen each time.
            _write_holdout(graph, settings.holdout, holdout, is_old)
        valid = EdgeFile(holdout)
    if settings.holdout or partitioning != graph.partitioning or graph.is_mirrored.any():
        splits = Splits(graph, holdout if settings.holdout else None)
        write_edges(copy, lambda: graph.both_ways(splits.trained()), partitioning, graph.manifest["weighted"])
        train = EdgeFile(copy)
    if valid is None or not valid.size:
        return train, None
    return train, valid


def _write_holdout(graph: StoredGraph, count: int, path: Path, is_old: bool) -> None:
    edges = old_validation.hold_out_triples(graph, count) if is_old else validation_edges(graph, count)
    with replacing(path, durable=True) as partial:
        write_edges(partial, edges, graph.partitioning, weighted=False)
    seal(path.parent, [path.name])  # writes the checksums


def has_enough_unseen(splits: Splits, valid: EdgeFile) -> bool:
    """Return whether enough validation edges to choose an epoch by are new to the model of a warm start."""
    if not len(splits.inherited):
        return True
    return splits.size("valid") >= min(FEWEST_UNSEEN_EDGES, valid.size)


class QuickValidation:
    """Takes the filtered ranks of a fixed sample of validation edges among all entities, as `model.evaluate` does.

    With `is_old`, which is as in `arrange_edges`, a large graph's edges are ranked among a sample of the entities.
    `facts` describes this for the run's record, and has the metrics of the popularity baseline on the same edges.
    """

    def __init__(
        self,
        graph: StoredGraph,
        settings: Settings,
        valid: EdgeFile,
        partitioning: Partitioning,
        splits: Splits | None = None,
        is_old: bool = False,
    ) -> None:
        if splits is None:
            splits = Splits(graph, valid.path if settings.holdout else None)
        rng = np.random.default_rng(0)
        if is_old:
            candidates = old_validation.sample_candidates(graph, rng)
            num_edges = old_validation.edges_to_rank(graph, settings, candidates)
        else:
            candidates = None  # all entities
            num_edges = validated_edges(graph)
        # Draw extra edges, since those that the model of a warm start had trained on are dropped.
        edges = valid.sample(num_edges + len(splits.inherited), rng)
        edges = edges.take(~splits.are_inherited(edges)).take(slice(num_edges))

        self._ranker = Ranker(graph, edges, graph.all_edges(), candidates)
        self._edges_of_bucket = _group_by_bucket(edges, partitioning)

        origin = "edges held out from training" if settings.holdout else "validation edges"
        if period := period_of(graph.manifest, "valid"):
            origin += f" {period}"
        if candidates is None:
            against = f"all {graph.num_entities:,} entities"
        else:
            against = f"a sample of {len(candidates):,} entities"
        baseline_ranks = np.array([ranks_by_popularity(self._ranker, splits.trained, side) for side in SIDES])
        self.facts: Json = {
            "validation": f"filtered ranks of {edges.size:,} of the {valid.size:,} {origin}, against {against}",
            "baseline": {"method": "popularity", **history_columns(baseline_ranks)},
        }

    def ranks(self, model: StoredModel, threads: int) -> np.ndarray:
        """Return the exact [side, edge] ranks."""
        return self._ranker.ranks(model, threads)

    def measure(self, model: StoredModel, threads: int) -> tuple[Json, dict[str, Json]]:
        """Return the metrics for the run's history, and each bucket's MRR."""
        if len(self._ranker.candidates) > MANY_ENTITIES:  # exact ranks would take longer than the epoch
            ranks = self._ranker.estimated_ranks(model, threads)
        else:
            ranks = self.ranks(model, threads)
        by_bucket = {
            bucket: {"valid_mrr": float(np.mean(1 / ranks[:, members]))}
            for bucket, members in self._edges_of_bucket.items()
        }
        return history_columns(ranks), by_bucket


def _group_by_bucket(edges: Edges, partitioning: Partitioning) -> dict[str, np.ndarray]:
    """Return the indices of each bucket's edges, under the key "head partition,tail partition"."""
    groups = {}
    for bucket, members in groups_of(buckets_of(edges, partitioning)):
        head_partition, tail_partition = divmod(bucket, partitioning.count)
        groups[f"{head_partition},{tail_partition}"] = members
    return groups


def history_columns(ranks: np.ndarray) -> Json:
    metrics = rank_metrics(ranks)
    return {f"valid_{name}": metrics[name] for name in ("mrr", "hits@1", "hits@10")}
