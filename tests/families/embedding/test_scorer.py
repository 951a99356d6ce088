"""The NumPy scorer, which evaluates and answers, against the torch reference, which defines the mathematics."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import workbench as wb
from workbench.arrays.worker.rows import write_table
from workbench.families.embedding import defaults
from workbench.families.embedding.settings import COMPARATORS, OPERATORS, write_settings
from workbench.families.embedding.worker.chunks import SIDES, Chunk, Parameters
from workbench.families.embedding.worker.stored import StoredModel
from workbench.families.embedding.worker.train import reference
from workbench.families.embedding.worker.train.initialization import neutral_tables
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph

DIM, PEOPLE, CLUBS = 6, 7, 5
RELATIONS = ["founded", "joined", "left"]
MAX_NORM = DIM**0.5  # about half of the vectors are longer


@pytest.fixture(scope="module")
def graph():
    edges = [(f"p{p}", RELATIONS[(p + c) % 3], f"c{c}") for p in range(PEOPLE) for c in range(CLUBS)]
    return NamedGraph(wb.read_edges(edges, types=dict.fromkeys(RELATIONS, ("person", "club")), directed=True).path)


@pytest.fixture(scope="module")
def usual_settings(graph):
    settings = defaults.choose(wb.Embedding(dim=DIM), graph)
    return replace(settings, corrupt="both", precision="float32", self_margin=0.0)


def random_tables(graph, settings):
    rng = np.random.default_rng(0)
    shapes = {name: table.shape for name, table in neutral_tables(graph, settings).items()}
    shapes |= {"vectors": (graph.num_entities, DIM), "vector_sums": (graph.num_entities,)}
    tables = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    norms = np.linalg.norm(tables["vectors"], axis=1)
    assert norms.min() < MAX_NORM < norms.max()
    return {name: np.abs(table) if name.endswith("sums") else table for name, table in tables.items()}


def scores_in_training(graph, settings, tables, edges, monkeypatch):
    """Return each side's [edges, edges] scores, as the reference step hands them to its loss."""
    scores, edge_losses = [], reference.edge_losses

    def record(settings, group_scores, *others):
        scores.append(group_scores[0].detach().numpy())
        return edge_losses(settings, group_scores, *others)

    heads, relations, tails = (column[None].astype(np.int64) for column in edges[:3])
    zeros = np.zeros(heads.shape, np.float32)
    types = graph.type_names.index("person"), graph.type_names.index("club")
    operator = OPERATORS.index(settings.operators(graph.relation_names)[edges.relation[0]])
    parameters = Parameters(**{name: table.copy() for name, table in tables.items()})
    with monkeypatch.context() as patch:
        patch.setattr(reference, "edge_losses", record)
        step = reference.ReferenceStep(settings, parameters, {})
        step(Chunk(heads, tails, zeros, zeros, relations, zeros + 1, *types, operator, 0))
    return dict(zip(settings.sides, scores, strict=True))


def check_scores(graph, settings, edges, folder, monkeypatch):
    """Compare the scores of the edges, and those of each edge's query against all edges' answers."""
    folder.mkdir()
    tables = random_tables(graph, settings)
    write_settings(folder, settings)
    for name in ("vectors", "relations", "globals"):
        write_table(folder, name, tables[name])
    model = StoredModel(graph, folder)
    expected = scores_in_training(graph, settings, tables, edges, monkeypatch)
    for side in SIDES:
        given, asked = edges.ends(side)
        queries = model.as_queries(side, given, edges.relation)
        candidates = model.as_candidates(side, model.vectors(asked), int(edges.relation[0]))
        close = {"rtol": 1e-4, "atol": 1e-4, "err_msg": f"{side}, {folder.name}"}
        assert expected[side].std() > 0.1
        np.testing.assert_allclose(model.compare(queries, candidates), expected[side], **close)
        np.testing.assert_allclose(model.scores(edges, side), expected[side].diagonal(), **close)


@pytest.mark.parametrize("dynamic", [True, False], ids=["dynamic", "static"])
@pytest.mark.parametrize("comparator", COMPARATORS)
@pytest.mark.parametrize("operator", OPERATORS)
def test_a_stored_model_scores_as_training_did(
    graph, usual_settings, operator, comparator, dynamic, tmp_path, monkeypatch
):
    edges = Edges.join(graph.all_edges())
    if not dynamic:  # then a group has one relation
        edges = edges.take(edges.relation == 1)
    settings = replace(usual_settings, operator=operator, comparator=comparator, dynamic=dynamic)
    for bias, global_embedding, max_norm in product([False, True], [False, True], [None, MAX_NORM]):
        varied = replace(settings, bias=bias, global_embedding=global_embedding, max_norm=max_norm)
        check_scores(graph, varied, edges, tmp_path / f"{bias=} {global_embedding=} {max_norm=}", monkeypatch)


@pytest.mark.parametrize("dynamic", [True, False], ids=["dynamic", "static"])
def test_each_relation_may_have_an_operator_of_its_own(graph, usual_settings, dynamic, tmp_path, monkeypatch):
    operators = dict(zip(RELATIONS, ["affine", "rotation", "none"], strict=True))
    settings = replace(usual_settings, operator=operators, dynamic=dynamic)
    edges = Edges.join(graph.all_edges())
    for number, name in enumerate(graph.relation_names):
        check_scores(graph, settings, edges.take(edges.relation == number), tmp_path / name, monkeypatch)
