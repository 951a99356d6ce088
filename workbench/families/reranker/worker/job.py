"""The job of a reranker: train or copy the embedding, count the rules, and fit the ranker, which is one more epoch."""

import gc
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from workbench.errors import InputError
from workbench.families.embedding.graph_statistics import GraphStatistics
from workbench.families.embedding.settings import HOLDOUT, INHERITED
from workbench.families.embedding.worker.splits import Splits
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train.job import train_epochs
from workbench.families.embedding.worker.train.validation import QuickValidation, history_columns
from workbench.families.reranker import FAMILY, calls
from workbench.families.reranker.plan import FEWEST_EDGES, ranker_settings
from workbench.families.reranker.worker.adjacency import Adjacency, arrange, find_groups
from workbench.families.reranker.worker.evidence import Evidence, Scratch, gather
from workbench.families.reranker.worker.examples import make_examples
from workbench.families.reranker.worker.fitting import calibrated_embedding, fit_ranker
from workbench.families.reranker.worker.nearest import keep_best, vote
from workbench.families.reranker.worker.paths import Paths
from workbench.families.reranker.worker.ranker import Ranker, write_ranker
from workbench.families.reranker.worker.rules import Rules, choose_paths, count_rules
from workbench.families.reranker.worker.shortlists import LEFT_OUT, Shortlister
from workbench.families.reranker.worker.stored import StoredReranker, root_of
from workbench.graphs.worker.edges import EdgeFile, Edges, write_edges
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.splitting import hold_out
from workbench.models.model import read_model_manifest
from workbench.models.worker.training import Training
from workbench.store.checksums import checked, find_damage, seal, was_stored
from workbench.store.files import Json, replacing

# The percentages of the progress bar at which the stages start and end.
COUNTING, DESCRIBING, FITTING = (0, 15), (15, 50), (50, 95)
STANDARD_ERRORS = 2  # by which the reranker must beat its embedding


def train(training: Training) -> None:
    if training.last_checkpoint and "reranker" in read_model_manifest(training.last_checkpoint):
        return
    graph = NamedGraph(training.data.path)
    training.judge_by("valid_mrr")
    if training.settings["holdout"] and find_damage(training.folder / HOLDOUT):  # which includes its absence
        _make_holdout(training, graph)
    if not training.init:
        train_epochs(training)
    training.steer(lambda _: None, lambda: {"settings": dict(training.settings)})  # which lets go of the tables
    gc.collect()
    _rerank(training, graph, training.init.model if training.init else training.best_checkpoint)


def _make_holdout(training: Training, graph: NamedGraph) -> None:
    """Copy the hold-out of `init`, or draw one by edge.

    The embedding's trainer draws its own where it takes the latest edges, and where a pair can have only one edge.
    """
    if not training.init and (graph.manifest["time"] or GraphStatistics.of(graph).is_bipartite):
        return
    with replacing(training.folder / HOLDOUT, durable=True) as partial:
        if training.init:
            shutil.copyfile(checked(root_of(training.init.model) / HOLDOUT), partial)
        else:
            counts, sizes = {"valid": training.settings["holdout"]}, (graph.num_entities, len(graph.relation_names))
            edges = hold_out(graph.edge_file("train").blocks, counts, *sizes, by=Edges.hashes)["valid"]
            write_edges(partial, edges, graph.partitioning, weighted=False)
    seal(training.folder, [HOLDOUT])  # writes the checksums


def _rerank(training: Training, graph: NamedGraph, embedding_folder: Path) -> None:
    own, threads = ranker_settings(training.plan), training.threads
    embedding = StoredModel(graph, embedding_folder)
    splits = Splits.of(embedding, training.folder)
    if (fitted := splits.size("valid")) < FEWEST_EDGES:
        raise InputError(
            f"The ranker needs {FEWEST_EDGES} validation edges that the embedding has not trained on, and there are "
            f"{fitted}. Read the graph with valid=, a file of such edges, and train without init=."
        )

    epoch = training.epoch + 1

    def stage(phase: str, percentages: tuple[int, int]) -> Callable[[float], None]:
        training.phase(phase)
        start, end = percentages
        return lambda share: training.advance(start + share * (end - start), 100, "%", epoch=epoch)

    advance = stage("counting rules", COUNTING)
    compile_reranker()
    trained = arrange(graph, splits.trained())
    longest, budget, starts = choose_paths(trained, own["path_length"])
    rules = count_rules(trained, starts, longest, budget, threads, advance)
    shortlister = Shortlister(embedding, splits, trained, rules, (longest, budget), own["candidates"])
    rng = np.random.default_rng(own["seed"])
    advance = stage("describing candidates", DESCRIBING)
    examples = make_examples(shortlister, splits, own["candidates"], own["is_split_by_pair"], rng, threads, advance)
    missing_per_fitted = graph.num_edges.get("test", fitted) / fitted
    ranker = fit_ranker(examples, missing_per_fitted, own["seed"], threads, stage("fitting the ranker", FITTING))

    advance = stage("cross-validating", (FITTING[1], 100))
    staged = training.stage()
    _copy_embedding(embedding_folder, staged)
    details = {**own, "path_length": longest, "path_budget": budget, "rules": len(rules.key), "reranks": True}

    def write(ranker: Ranker, details: Json) -> None:
        write_ranker(staged / calls.RANKER, rules, ranker)
        training.write_manifest(staged, vars(embedding.settings), reranker=details)

    write(ranker, details)
    reranker = StoredReranker(graph, staged)
    reranker.shortlister = shortlister
    valid = EdgeFile(splits.holdout) if splits.holdout else graph.edge_file("valid")
    validation = QuickValidation(graph, embedding.settings, valid, graph.partitioning, splits)
    before = validation.ranks(embedding, threads)
    after = validation.ranks(reranker.for_judging(splits.blocks("valid")), threads)
    reranker.table.close()
    details |= _verdict(before, after)
    write(ranker if details["reranks"] else calibrated_embedding(examples, ranker, own["seed"], threads), details)

    shown = {name: details[name] for name in ("candidates", "path_length", "rules", "reranks")}
    training.note(**validation.facts, **shown)
    training.record(history_columns(after if details["reranks"] else before))
    training.draw(training.best_epoch, embedding.for_map(training.sample), embedding.metric)
    embedding.table.close()
    training.commit(staged, holds_best=True)
    training.note(advice=details["verdict"])
    advance(1)


def _copy_embedding(source: Path, staged: Path) -> None:
    names = [*FAMILY._model_files, *filter(lambda name: was_stored(source / name), [INHERITED])]
    for name in names:
        shutil.copyfile(checked(source / name), staged / name)


def _verdict(before: np.ndarray, after: np.ndarray) -> Json:
    """Compare the [side, edge] ranks of the embedding and the reranker, and say which is to rank."""
    gains = np.mean(1 / after - 1 / before, axis=0)
    reranks = bool(gains.mean() > STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))
    figures = f"a cross-validated MRR of {np.mean(1 / after):.3f}, against the embedding's {np.mean(1 / before):.3f}"
    if reranks:
        return {"reranks": True, "verdict": f"Reranking gives {figures}."}
    verdict = f"Reranking does not clearly beat the embedding, with {figures}. So this ranks as the embedding does."
    return {"reranks": False, "verdict": verdict}


@calls.compile_reranker.implementation
def compile_reranker() -> None:
    """Run the compiled functions on a graph without edges."""
    none, first = np.zeros(0, np.int32), np.zeros(1, np.int32)
    graph = Adjacency(first, none, first, none, none, np.zeros(2, np.int64))
    rules: Rules = count_rules(graph, np.zeros(0, np.int64), 1, 1, 1, lambda _: None)
    evidence = Evidence.blank(np.zeros((0, 1), np.int32))
    gather(graph, rules, np.zeros((0, 2), np.int64), 0, evidence, Paths.blank(1, 1), Scratch.blank(graph))
    keep_best(np.zeros((0, 1), np.float32), 0, LEFT_OUT, evidence.entity, 1)
    find_groups(graph, none, none)
    vote(graph, np.zeros(0, np.int64), evidence.entity, np.zeros((0, 1), np.float32), evidence.entity)
