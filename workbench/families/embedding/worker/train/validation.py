"""The edges that a run trains on, and the quick measure that it takes after each epoch."""

from pathlib import Path

import numpy as np

from workbench.data.layout import Partitioning
from workbench.families.embedding.settings import Settings
from workbench.families.embedding.sizing import validated_edges
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.evaluate.popularity import ranks_by_popularity
from workbench.families.embedding.worker.evaluate.ranking import Ranker, metrics
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train import old_validation
from workbench.graphs.worker.edges import EdgeFile, buckets_of, groups_of, write_edges
from workbench.graphs.worker.splitting import hold_out
from workbench.graphs.worker.store import StoredGraph
from workbench.store.checksums import find_damage, seal
from workbench.store.files import Json, replacing

FEWEST_TO_CHOOSE_BY = 20  # edges, where a warm start leaves only some of them


def arrange_edges(
    graph: StoredGraph, settings: Settings, partitioning: Partitioning, copy: Path, holdout: Path, is_old: bool = False
) -> tuple[EdgeFile, EdgeFile | None]:
    """Training and validation edges. A hold-out, other partitions or reversed edges call for a copy of the former."""
    train = graph.edge_file("train")
    valid = graph.edge_file("valid") if "valid" in graph.num_edges else None
    if settings.holdout:
        if find_damage(holdout):  # or absent; the same edges are chosen each time
            _write_holdout(graph, settings.holdout, holdout, is_old)
        valid = EdgeFile(holdout)
    if settings.holdout or partitioning != graph.partitioning or graph.is_mirrored.any():
        splits = Splits(graph, holdout if settings.holdout else None)
        write_edges(copy, lambda: graph.both_ways(splits.trained()), partitioning, graph.manifest["weighted"])
        train = EdgeFile(copy)
    return train, valid if valid and valid.size else None


def _write_holdout(graph: StoredGraph, count: int, path: Path, is_old: bool) -> None:
    if is_old:
        edges = old_validation.hold_out_triples(graph, count)
    else:
        train = graph.edge_file("train")
        edges = hold_out(train.blocks, {"valid": count}, graph.num_entities, len(graph.relation_names))["valid"]
    with replacing(path, durable=True) as partial:
        write_edges(partial, edges, graph.partitioning, False)
    seal(path.parent, [path.name])


def has_enough_unseen(splits: Splits, valid: EdgeFile) -> bool:
    """Whether a warm start leaves enough validation edges to choose an epoch by."""
    return not len(splits.inherited) or splits.size("valid") >= min(FEWEST_TO_CHOOSE_BY, valid.size)


class QuickValidation:
    """Filtered ranks of a fixed sample of validation edges among all entities, as `evaluate` takes them."""

    def __init__(
        self,
        graph: StoredGraph,
        settings: Settings,
        valid: EdgeFile,
        partitioning: Partitioning,
        splits: Splits | None = None,
        is_old: bool = False,
    ) -> None:
        splits = splits or Splits(graph, valid.path if settings.holdout else None)
        rng = np.random.default_rng(0)
        count, sample = old_validation.sample_for(graph, settings, rng) if is_old else (validated_edges(graph), None)
        edges = valid.sample(count + len(splits.inherited), rng)
        edges = edges.take(~splits.are_inherited(edges)).take(slice(count))
        self._ranker = Ranker(graph, edges, graph.all_edges(), sample)
        groups = groups_of(buckets_of(edges, partitioning))
        self._buckets = {"{},{}".format(*divmod(bucket, partitioning.count)): members for bucket, members in groups}
        origin = "edges held out from training" if settings.holdout else "validation edges"
        against = f"all {graph.num_entities:,} entities" if sample is None else f"a sample of {len(sample):,} entities"
        description = f"filtered ranks of {edges.size:,} of the {valid.size:,} {origin}, against {against}"
        ranks = [ranks_by_popularity(self._ranker, splits.trained, side) for side in SIDES]
        baseline = {"method": "popularity", **_columns(np.array(ranks))}
        self.facts: Json = {"validation": description, "baseline": baseline}

    def measure(self, model: StoredModel, threads: int) -> tuple[Json, dict[str, Json]]:
        """Columns for the history, and each bucket's MRR."""
        ranks = self._ranker.ranks(model, threads)
        by_bucket = {key: {"valid_mrr": float(np.mean(1 / ranks[:, own]))} for key, own in self._buckets.items()}
        return _columns(ranks), by_bucket


def _columns(ranks: np.ndarray) -> Json:
    overall = metrics(ranks)
    return {f"valid_{name}": overall[name] for name in ("mrr", "hits@1", "hits@10")}
