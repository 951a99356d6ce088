import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import workbench as wb
from support import clustered_edges, data
from workbench.families.gnn.worker.links.network import LinkNetwork
from workbench.families.gnn.worker.links.trainer import LinkTask
from workbench.graphs.worker.edges import EdgeFile
from workbench.graphs.worker.named import NamedGraph

NEAR = [(head, tail) for head, relation, tail in clustered_edges(edges=1500) if relation == "near"]
NUMBERS = np.arange(121)  # the last has no edges
NODES = pd.DataFrame({"name": [f"n{n}" for n in NUMBERS]})
FEATURES = np.eye(4)[NUMBERS % 4] + np.random.default_rng(0).normal(0, 0.2, (121, 4))
COSINE = "cosine of smoothed features"


def links(model=None, **settings):
    return wb.GNN(model, **{"task": "links", "hidden": 16, "epochs": 3, "seed": 0} | settings)


@pytest.fixture(scope="module")
def featured():
    return wb.read_edges(NEAR, nodes=NODES, features=FEATURES, directed=False, valid=0.1, test=0.1)


@pytest.fixture(scope="module")
def run(featured):
    return wb.train(featured, links(epochs=4), threads=1).wait()


def test_a_link_model_is_judged_as_an_embedding_and_resumes_and_exports(featured, run, tmp_path):
    model = run.result()
    assert model.evaluate("valid")["mrr"] == pytest.approx(run.history["valid_mrr"].max())
    assert model.metrics().loc["both", "mrr"] == pytest.approx(model.evaluate()["mrr"])
    best = model.predict(head="n1", k=5)
    for pairs in ([("n1", name) for name in best["name"]], [(name, "n1") for name in best["name"]]):
        assert model.score(pairs) == pytest.approx(best["score"].tolist(), rel=1e-4)
    parted = wb.train(featured, links(epochs=2), threads=1).wait().resume(epochs=4).wait()
    assert parted.history["loss"].equals(run.history["loss"])
    opened = wb.open_model(model.export(tmp_path / "model"))
    assert opened.baselines().equals(model.baselines()) and opened.settings["task"] == "links"
    assert opened.predict(head="n120").equals(model.predict(head="n120"))


def test_a_node_without_edges_is_placed_by_its_features(run):
    answers = run.result().predict(head="n120", k=10)
    assert "ranked_by" not in answers and {int(name[1:]) % 4 for name in answers["name"]} == {0}


def test_the_cosine_baseline_ranks_by_twice_smoothed_features(featured, run):
    pairs = {
        split: featured.edges(split)[["head", "tail"]].map(lambda name: int(name[1:])).to_numpy()
        for split in featured.num_edges
    }
    adjacency, is_known = np.eye(121), np.eye(121, dtype=bool)
    for split, (heads, tails) in ((split, listed.T) for split, listed in pairs.items()):
        is_known[heads, tails] = is_known[tails, heads] = True
        adjacency[heads, tails] = adjacency[tails, heads] = split == "train"
    adjacency /= np.sqrt(np.outer(adjacency.sum(1), adjacency.sum(1)))
    smoothed = adjacency @ adjacency @ FEATURES
    smoothed /= np.linalg.norm(smoothed, axis=1, keepdims=True)
    cosines = smoothed @ smoothed.T
    asked = [*pairs["test"], *pairs["test"][:, ::-1]]
    ranks = np.array([1 + (cosines[a, ~is_known[a]] > cosines[a, b]).sum() for a, b in asked])
    assert run.result().baselines().loc[COSINE, "mrr"] == pytest.approx(np.mean(1 / ranks), abs=1e-3)


def test_no_edge_between_the_nodes_of_a_judged_edge_carries_a_message(monkeypatch):
    distinct = list({frozenset(pair): pair for pair in NEAR}.values())
    forward = [(head, "to", tail) for head, tail in distinct]
    back = [(tail, relation, head) for head, tail in distinct for relation in ("to", "from")]
    graph = wb.read_edges(forward[20:] + back + forward[20:40], test=forward[:20], directed=True)
    carried, in_the_loss = [], []
    forward_pass, loss = LinkNetwork.forward, LinkTask._loss

    def record_messages(network, messages):
        carried.append(set(map(frozenset, zip(messages.sources, messages.targets, strict=True))))
        return forward_pass(network, messages)

    def record_loss(task, vectors, edges, *others):
        in_the_loss.append((set(map(frozenset, zip(edges.head, edges.tail, strict=True))), carried[-1]))
        return loss(task, vectors, edges, *others)

    monkeypatch.setattr(LinkNetwork, "forward", record_messages)
    monkeypatch.setattr(LinkTask, "_loss", record_loss)
    run = wb.train(graph, links(holdout=30, epochs=1)).wait()
    [held_out] = EdgeFile(run.path / "holdout.h5").blocks()
    judged = set(map(frozenset, zip(held_out.head, held_out.tail, strict=True)))
    numbered = list(map(frozenset, NamedGraph(graph.path).find(np.ravel(distinct).tolist()).reshape(-1, 2)))
    judged |= set(numbered[:20])
    assert len(judged) > 20 and carried[-1] == {pair for pair in numbered if len(pair) == 2} - judged
    assert len(in_the_loss) == 10 and all(messages == carried[-1] - pairs for pairs, messages in in_the_loss)


@pytest.mark.parametrize("with_features", [True, False])
def test_a_typed_graph_needs_features_for_some_types_or_none(with_features):
    likes = [(f"u{head}", "likes", tail) for head, tail in NEAR]
    users = sorted({head for head, _, _ in likes})
    nodes = pd.DataFrame({"name": [*NODES["name"], *users], "type": ["item"] * 121 + ["user"] * len(users)})
    features = {"item": sparse.csr_array(FEATURES.round())} if with_features else None
    edges = likes + [(head, "near", tail) for head, tail in NEAR[:200]]
    graph = wb.read_edges(edges, nodes=nodes, types="type", features=features, valid=0.1, test=0.1)
    model = wb.train(graph, links(epochs=4, lr=0.03)).result()
    table = model.baselines()["mrr"]
    assert (COSINE in table) == with_features and table["this model"] > 1.5 * table["popularity"]
    assert model.predict(head=users[0], relation="likes")["name"].str.startswith("n").all()


def test_the_smallest_graphs_can_be_trained():
    for edges in ([("a", "b")], [("a", "b")] * 9 + [("b", "c"), ("c", "c")]):
        assert np.isfinite(wb.train(wb.read_edges(edges), links(epochs=1)).result().score([("a", "b")])).all()


class Linear(torch.nn.Linear):
    def forward(self, x, edge_index):
        return super().forward(x.index_add(0, edge_index[1], x[edge_index[0]]))


@pytest.mark.parametrize("model", ["gat", Linear])
def test_any_layers_can_learn_links(featured, model, tmp_path):
    run = wb.train(featured, links(model)).wait()
    found = wb.open_model(run.result().export(tmp_path / "model")).metrics("valid").loc["both"]
    assert found["mrr"] == pytest.approx(run.history["valid_mrr"].max()) and found["mrr"] > 1.5 * found["baseline_mrr"]


def test_settings_that_do_not_suit_links_are_refused(featured, run):
    for make, message in (
        (lambda: links(fanouts=[5, 5]), "fanouts= belongs to classifying"),
        (lambda: wb.GNN(holdout=5), 'belongs to task="links"'),
        (lambda: wb.train(featured, links(batch_size=10_000)), "none would carry a message"),
        (lambda: wb.train(wb.read_edges(NEAR), links(patience=2)), "holdout="),
        (lambda: wb.train(wb.read_edges(NEAR, directed=True), links(hidden=7)), "must be even"),
        (lambda: wb.train(featured, links(), memory="100MB"), "Nothing was started"),
        (lambda: wb.train(featured, wb.Embedding(), init=run.result()), "init="),
    ):
        with pytest.raises(wb.SpecError, match=message):
            make()


@pytest.mark.slow
def test_coras_links_rank_higher_than_by_smoothed_features():
    folder = data("cora")
    options = {"nodes": folder / "nodes.tsv", "features": folder / "features.mtx", "directed": False}
    graph = wb.read_edges(folder / "edges.tsv", valid=0.05, test=0.1, **options)
    assert wb.train(graph, wb.GNN(task="links", seed=0)).result().baselines()["mrr"].idxmax() == "this model"
