import numpy as np
import pytest

import workbench as wb
from support import clustered_edges, saved_epoch, until
from workbench.families.embedding.worker.train.walks.skip_gram import STRETCH, train_walks
from workbench.families.embedding.worker.train.walks.walking import Neighbours, step_chances, walk
from workbench.graphs.worker.edges import Edges


@pytest.mark.parametrize(("p", "q"), [(1.0, 1.0), (0.25, 4.0), (4.0, 0.5), (0.001, 1.0), (1000.0, 1000.0)])
def test_steps_have_node2vecs_chances(p, q):
    heads, tails, weights = np.array([[0, 1, 0, 3, 1, 1], [1, 2, 2, 1, 4, 5], [1, 2, 1, 3, 1, 0]])
    chances, _ = step_chances([Edges(heads, 0 * heads, tails, weights.astype(np.float32))], 7)
    walks = walk(Neighbours.of(chances), np.zeros(40_000, np.int64), 3, p, q, 0)
    assert np.mean(walks[:, 1] == 1) == pytest.approx(0.5, abs=0.01)
    third, wanted = walks[walks[:, 1] == 1, 2], np.array([1 / p, 0, 2, 3 / q, 1 / q, 0, 0])
    np.testing.assert_allclose(np.bincount(third, minlength=7) / len(third), wanted / wanted.sum(), atol=0.012)


@pytest.mark.parametrize(("length", "window", "dim"), [(2, 5, 3), (STRETCH, 3, 20), (7, 1, 32)])
def test_the_step_has_the_loss_and_gradient_of_skip_gram(length, window, dim):
    import torch
    from torch.nn.functional import softplus

    rng, nodes = np.random.default_rng(0), 9
    start = rng.normal(size=(2 * nodes, dim)).astype(np.float32) / 3
    walks, negatives = rng.integers(nodes, size=(1, length)), rng.integers(nodes, size=(1, 1, 4))
    table, true = torch.tensor(start, requires_grad=True), 0
    for i, node in enumerate(walks[0]):
        for j in (j for j in range(length) if 0 < abs(i - j) <= window):
            pair = softplus(-table[node] @ table[nodes + walks[0, j]])
            noise = softplus(table[nodes + negatives[0, 0]] @ table[node]).mean()
            true = true + (window + 1 - abs(i - j)) / (window * (window + 1)) * (pair + noise)
    (true + 0.05 * (table[walks[0]] ** 2 + table[nodes + walks[0]] ** 2).sum()).backward()
    # Under sums this large, an update is minus the gradient itself.
    moved, sums = start.copy(), np.full(2 * nodes, 1e16, np.float32)
    loss = train_walks(moved, sums, walks, negatives, window, np.float32(1e8), np.float32(0.1))
    assert loss == pytest.approx(true.item(), rel=1e-4)
    np.testing.assert_allclose(start - moved, table.grad, atol=1e-4)


@pytest.mark.process
def test_weights_alone_make_communities_and_a_resumed_run_ends_as_an_undisturbed_one():
    edges = [(f"n{a}", f"n{b}", 20.0 if a % 3 == b % 3 else 1.0) for a in range(30) for b in range(a)]
    graph = wb.read_edges(edges, directed=False, partitions=2)
    spec = wb.Embedding("deepwalk", dim=16, epochs=25, walk_length=60, q=2, seed=0)
    whole, stopped = (wb.train(graph, spec, threads=1) for _ in range(2))
    until(lambda: saved_epoch(stopped) >= 2)
    assert saved_epoch(stopped.stop()) < 25
    model = whole.result()
    assert stopped.resume().result().vectors().equals(model.vectors())
    assert whole.history["loss"].iloc[-1] < whole.history["loss"].iloc[0]
    for node in range(3):
        assert {int(name[1:]) % 3 for name in model.neighbors(f"n{node}", k=9)["name"]} == {node}
    with pytest.raises(wb.SpecError, match="cannot start from an earlier model"):
        wb.train(graph, init=model)
    with pytest.raises(wb.SpecError, match="lower dim="):
        wb.train(graph, wb.Embedding("deepwalk", dim=10**7), memory="1GB")


def test_walks_are_validated_like_any_run():
    run = wb.train(wb.read_edges(clustered_edges(), valid=0.05), wb.Embedding("deepwalk", dim=16, epochs=2, seed=0))
    assert run.result().evaluate("valid")["mrr"] == pytest.approx(run.history["valid_mrr"].max())
    assert run.history["valid_mrr"].max() > 1.3 * np.mean(1 / np.arange(1, 121))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "node2vec"}, '"deepwalk", p='),
        ({"window": 3}, "belongs to random walks"),
        ({"model": "deepwalk", "loss": "softmax"}, "does not apply"),
        ({"model": "deepwalk", "uniform_negatives": 0}, "Raise it"),
        ({"model": "deepwalk", "p": 0}, "above 0"),
        ({"model": "deepwalk", "walk_length": 1}, "2 or more"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, message):
    with pytest.raises(wb.SpecError, match=message):
        wb.Embedding(**settings)
