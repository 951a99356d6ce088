"""`query_vectors` gives the scores, or their order, or says why it cannot: for every way to score an edge."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import workbench as wb
from workbench.arrays.worker.rows import write_table
from workbench.families.embedding import defaults
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.embedding.settings import OPERATORS, write_settings

DIM, NAMES = 6, list("01234")
MEASURES = {
    "dot": lambda a, b: a @ b.T,
    "cos": lambda a, b: a @ b.T / np.linalg.norm(b, axis=1),
    "l2": lambda a, b: -np.linalg.norm(a[:, None] - b, axis=2),
}


def random_model(graph, folder, **shape):
    folder.mkdir()
    settings = replace(defaults.choose(wb.Embedding(dim=DIM), graph._folder), **shape)
    write_settings(folder, settings)
    width = settings.parameter_width(["edge"]) or 1
    sizes = {"vectors": (graph.num_entities, DIM), "relations": (2, 1, width), "globals": (2, DIM)}
    for seed, (name, size) in enumerate(sizes.items()):
        write_table(folder, name, np.random.default_rng(seed).standard_normal(size))
    return EmbeddingModel(graph.path, folder, folder, "random")


@pytest.fixture(scope="module")
def clubs():
    return wb.read_edges(list(product(NAMES, NAMES)), types=("person", "club"))


@pytest.mark.parametrize("operator", OPERATORS)
def test_query_vectors_give_the_scores_or_a_remedy_that_works(clubs, operator, tmp_path):
    shapes = [*product(MEASURES, (True, False), [False]), ("dot", False, True), ("cos", True, True)]
    for number, (comparator, dynamic, bias) in enumerate(shapes):
        shape = {"operator": operator, "comparator": comparator, "dynamic": dynamic, "bias": bias}
        model = random_model(clubs, tmp_path / str(number), **shape, global_embedding=True, max_norm=2.4)
        for given, side, type_ in (("head", "tail", "club"), ("tail", "head", "person")):
            pairs = [pair if side == "tail" else pair[::-1] for pair in product(NAMES, NAMES)]
            scores = model.score(pairs, side=side).reshape(len(NAMES), -1)
            candidates = model.vectors(NAMES, type=type_).to_numpy()
            is_moved = side == "tail" and not dynamic
            if comparator == "dot" and not bias and not (is_moved and operator in ("translation", "affine")):
                found = model.query_vectors(**{given: NAMES}).to_numpy() @ candidates.T
                np.testing.assert_allclose(found, scores, atol=1e-4, err_msg=str(shape))
                continue
            with pytest.raises(wb.InputError, match="No vector") as refusal:
                model.query_vectors(**{given: NAMES})
            if "exact=False" in str(refusal.value):
                found = MEASURES[comparator](model.query_vectors(**{given: NAMES}, exact=False).to_numpy(), candidates)
                assert (found.argsort() == scores.argsort()).all(), shape
            else:
                assert comparator != "dot" and (bias or is_moved)


def test_either_end_of_an_undirected_edge_may_be_the_head(tmp_path):
    graph = wb.read_edges([("ann", "chess"), ("bob", "go")], types=("person", "club"), directed=False)
    model = random_model(graph, tmp_path / "model")
    scores = model.query_vectors(head=["go", "ann"]) @ model.vectors(["ann", "go"]).T
    assert [scores.loc["go", "ann"], scores.loc["ann", "go"]] == pytest.approx([*model.score([("ann", "go")])] * 2)


def test_an_entity_without_training_edges_has_no_query_vector(tmp_path):
    model = random_model(wb.read_edges([("a", "b")], test=[("a", "c")]), tmp_path / "model")
    assert model.query_vectors(head="a").index.tolist() == ["a"]
    with pytest.raises(wb.InputError, match="'c' has no training edge"):
        model.query_vectors(head=["a", "c"])


def test_an_embedding_names_the_call_that_reranks_it(model):
    call = "wb.train(graph, wb.Reranker(), init=model)"
    with pytest.raises(wb.InputError) as refusal:
        model.predict(relation="near")
    assert call in str(refusal.value) and call in repr(model)
