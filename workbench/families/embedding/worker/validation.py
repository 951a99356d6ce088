"""The edges that a run trains on, and the quick measure that it takes after each epoch."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from workbench.checksums import find_damage, seal
from workbench.data.layout import Partitioning
from workbench.data.worker.graphs.edges import EdgeFile, Edges, buckets_of, groups_of, write_edges
from workbench.data.worker.graphs.splitting import hold_out
from workbench.data.worker.graphs.store import StoredGraph
from workbench.families.embedding.settings import Settings
from workbench.families.embedding.traits import trained_edges
from workbench.families.embedding.worker.chunks import SIDES
from workbench.families.embedding.worker.popularity import Popularity
from workbench.families.embedding.worker.ranking import Ranker, metrics
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.files import Json, replacing

MOST_CANDIDATES = 100_000
SAMPLED_CANDIDATES = 20_000  # where there are more
FEWEST_EDGES, MOST_EDGES = 500, 5000
SHARE_OF_EPOCH = 0.1  # of its arithmetic, which decides the number of edges between those bounds


def arrange_edges(
    graph: StoredGraph, settings: Settings, partitioning: Partitioning, copy: Path, holdout: Path
) -> tuple[EdgeFile, EdgeFile | None]:
    """Training and validation edges. A hold-out, other partitions or reversed edges call for a copy of the former."""
    train = graph.edge_file("train")
    valid = graph.edge_file("valid") if "valid" in graph.num_edges else None
    source = train.blocks
    if settings.holdout:
        splits = hold_out(train.blocks, {"valid": settings.holdout}, graph.num_entities, len(graph.relation_names))
        if find_damage(holdout):  # or absent; the same edges are chosen each time
            with replacing(holdout, durable=True) as partial:
                write_edges(partial, splits["valid"], graph.partitioning, False)
            seal(holdout.parent, [holdout.name])
        valid = EdgeFile(holdout)
        held = valid.read(0, valid.size).hashes()

        def source() -> Iterator[Edges]:  # type: ignore[misc]
            return (edges.take(~np.isin(edges.hashes(), held)) for edges in train.blocks())

    if settings.holdout or partitioning != graph.partitioning or graph.is_mirrored.any():
        write_edges(copy, lambda: graph.both_ways(source()), partitioning, graph.manifest["weighted"])
        train = EdgeFile(copy)
    return train, valid if valid and valid.size else None


class QuickValidation:
    """Filtered ranks of a fixed sample of validation edges. As in `evaluate`, all splits filter them."""

    def __init__(self, graph: StoredGraph, settings: Settings, valid: EdgeFile, partitioning: Partitioning) -> None:
        rng, sample = np.random.default_rng(0), None
        if graph.num_entities > MOST_CANDIDATES:
            shares = [min(count, max(1000, SAMPLED_CANDIDATES * count // graph.num_entities)) for count in graph.counts]
            drawn = zip(graph.starts, graph.counts, shares, strict=False)
            sample = np.sort(np.concatenate([start + rng.choice(count, share, False) for start, count, share in drawn]))
        candidates = graph.num_entities if sample is None else len(sample)
        negatives = candidates if settings.all_negatives is True else settings.candidates
        affordable = SHARE_OF_EPOCH * 3 * trained_edges(graph) * negatives / candidates
        edges = valid.sample(int(min(max(affordable, FEWEST_EDGES), MOST_EDGES)), rng)
        self._ranker = Ranker(graph, edges, graph.all_edges(), sample)
        groups = groups_of(buckets_of(edges, partitioning))
        self._buckets = {"{},{}".format(*divmod(bucket, partitioning.count)): members for bucket, members in groups}
        origin = "edges held out from training" if settings.holdout else "validation edges"
        against = f"all {candidates:,} entities" if sample is None else f"a sample of {candidates:,} entities"
        description = f"filtered ranks of {edges.size:,} of the {valid.size:,} {origin}, against {against}"
        trained = Splits(graph, valid.path if settings.holdout else None).trained
        ranks = [Popularity(graph, trained, side, sample, edges.ends(side)[1]).ranks(self._ranker) for side in SIDES]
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
