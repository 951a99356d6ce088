import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from scipy import sparse
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

import workbench as wb
from support import FOREVER, clustered_edges, data, saved_epoch, until
from workbench.families.gnn.worker.layers import Network, as_inputs
from workbench.families.gnn.worker.sampling import adjacency_of, sample
from workbench.graphs.worker.named import NamedGraph

NEAR = [(head, tail) for head, relation, tail in clustered_edges(edges=900) if relation == "near"]
NUMBERS = np.arange(121)  # the last has no edges
NODES = pd.DataFrame(
    {"name": [f"n{n}" for n in NUMBERS], "label": NUMBERS % 4, "odd": NUMBERS % 2, "high": NUMBERS % 4 // 2}
)
FEATURES = np.eye(4)[NUMBERS % 4] + np.random.default_rng(0).normal(0, 0.5, (121, 4))


@pytest.fixture(scope="module")
def labelled():
    nodes = NODES.assign(split=np.repeat(["train", "val", "test"], [60, 30, 31]), title=NODES["name"].str.upper())
    return wb.read_edges(NEAR, nodes=nodes, features=FEATURES, display_name="title")


@pytest.mark.parametrize("kind", ["gat", "sage", "gcn"])
def test_trimmed_layers_on_sparse_rows_equal_torch_geometric_on_the_whole_graph(labelled, kind):
    graph, x = NamedGraph(labelled.path), torch.rand(121, 6) * (torch.rand(121, 6) < 0.5)
    edges = next(graph.all_edges())
    pairs = torch.tensor(np.unique(np.hstack([[edges.head, edges.tail], [edges.tail, edges.head]]), axis=1)).long()
    settings = {
        "model": kind,
        "features": 6,
        "hidden": 8,
        "heads": 2 if kind == "gat" else None,
        "layers": 2,
        "dropout": 0.5,
    }
    network, hidden = Network({**settings, "classes": "abc"}).eval(), x
    for number, ours in enumerate(network.layers):
        inputs, outputs = ((6, 8), (8, 3))[number]
        if kind == "sage":
            theirs = SAGEConv(inputs, outputs)
            (theirs.lin_l.weight.data, theirs.lin_r.weight.data), theirs.lin_l.bias = ours.weight.T.chunk(2), ours.bias
        else:
            theirs = (
                GCNConv(inputs, outputs)
                if kind == "gcn"
                else GATConv(inputs, outputs // ours.conv.heads, ours.conv.heads)
            )
            theirs.load_state_dict({**ours.conv.state_dict(), "lin.weight": ours.weight.T})
        expected = theirs(hidden, pairs[:, pairs[0] != pairs[1]])
        hidden = network.activation(expected)
    batch = sample(adjacency_of(graph, False), seeds := np.array([5, 3, 90]), [-1, -1], [0])
    found, _ = network(as_inputs(batch, sparse.csr_array(x.numpy()[batch.nodes]), kind, "cpu"))
    torch.testing.assert_close(found, expected[seeds])


def test_sampling_takes_distinct_true_neighbours_evenly():
    star = NamedGraph(wb.read_edges([("hub", f"leaf{n}") for n in range(10)]).path)
    drawn = [sample(adjacency_of(star, False), star.find(["hub"]), [3], [seed]).nodes[1:] for seed in range(600)]
    assert all(len(set(nodes)) == 3 for nodes in drawn)
    counts = np.unique(drawn, return_counts=True)[1]
    assert len(counts) == 10 and 130 < counts.min() <= counts.max() < 230
    assert len(sample(adjacency_of(star, True), star.find(["hub"]), [3], [0]).nodes) == 1


def test_a_gat_classifies_explains_resumes_and_exports(labelled, tmp_path):
    whole, parted = (wb.train(labelled, wb.GNN(epochs=epochs, seed=0), threads=1) for epochs in (30, 12))
    assert parted.wait().resume(epochs=30).wait().history["loss"].equals(whole.wait().history["loss"])
    model = whole.result()
    assert model.evaluate("valid")["accuracy"] == whole.history["valid_accuracy"].max()
    predictions, found = model.predict(), model.evaluate()
    test = predictions[predictions["split"] == "test"]
    assert found == {"accuracy": (test["predicted"] == test["label"]).mean(), "count": 31} and found["accuracy"] > 0.85
    assert model.confusion().to_numpy().tolist() == pd.crosstab(test["label"], test["predicted"]).to_numpy().tolist()
    assert predictions["confidence"].between(0.25, 1).all() and model.vectors().shape == (121, 64)
    assert predictions["display_name"].tolist() == predictions.index.str.upper().tolist()
    attention = model.attention("N1")
    assert attention["display_name"].tolist() == attention["neighbor"].str.upper().tolist()
    np.testing.assert_allclose(attention.groupby("layer")["weight"].sum(), [1, 1], rtol=1e-5)
    assert set(attention["neighbor"]) == {"n1", *(end for edge in NEAR if "n1" in edge for end in edge)}
    exported = model.export(tmp_path / "model")
    whole.delete()
    assert wb.open_model(exported).predict().equals(predictions)


@pytest.mark.process
def test_sampling_runs_in_spawned_loaders_for_several_labels(labelled):
    spec = wb.GNN("sage", label=["odd", "high"], fanouts=[4, 4], batch_size=16, loaders=2, epochs=FOREVER, seed=0)
    run = wb.train(labelled, spec, threads=1)
    until(lambda: saved_epoch(run) >= 10 or run.diagnosis)
    loaders = [child for child in psutil.Process(run.pid).children() if "spawn_main" in " ".join(child.cmdline())]
    assert run.stop().history["valid_auc"].max() > 0.9
    assert len(loaders) == 2 and not any(loader.is_running() for loader in loaders)


def test_a_network_from_a_cell_learns_from_embedding_features(kernel):
    printed = kernel.run(f"""
def build(features, classes):
    import torch

    class Mean(torch.nn.Linear):
        def forward(self, x, edge_index):
            return super().forward(x.index_add(0, edge_index[1], x[edge_index[0]]))

    return Mean(features, classes)

graph = wb.read_edges({NEAR!r}, nodes={NODES[["name", "label"]].to_numpy().tolist()!r})
embedding = wb.train(graph, wb.Embedding("dot", dim=8, epochs=10, lr=0.1, seed=0), threads=1).result()
run = wb.train(graph, wb.GNN(build, label="1", epochs=100, seed=0), init=embedding, threads=1)
print(run.wait().history["valid_accuracy"].max())
""")
    assert float(printed) > 0.85


def test_what_cannot_work_is_refused_before_it_starts(labelled, graph):
    for make, message in (
        (lambda: wb.GNN("GAT"), "Did you mean 'gat'"),
        (lambda: wb.GNN(layers=3, fanouts=[5, 5]), "each layer"),
        (lambda: wb.GNN(dropout=1), "below 1"),
        (lambda: wb.train(wb.read_edges(NEAR), wb.GNN()), "no features.*init="),
        (lambda: wb.train(graph, wb.GNN()), "no column 'label'"),
        (lambda: wb.train(labelled, wb.GNN(label="labels")), "Did you mean 'label'"),
        (lambda: wb.train(labelled, wb.GNN(), memory="100MB"), "Nothing was started"),
        (lambda: wb.train(labelled, wb.SequenceCNN()), r"wb.Embedding\(...\) or wb.GNN"),
    ):
        with pytest.raises(wb.SpecError, match=message):
            make()


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("source", ["cora", "deepgnn-cora"])
def test_cora_reaches_the_papers_accuracy(source):
    folder = data(source)
    if source == "cora":
        graph = wb.read_edges(folder / "edges.tsv", nodes=folder / "nodes.tsv", features=folder / "features.mtx")
    else:
        graph = wb.read_deepgnn(folder, features=0, label=1, split={0: "train", 1: "valid", 2: "test"})
    sweep = wb.sweep(graph, wb.GNN("gat"), {"seed": range(10)}, stop_early=False).wait()
    accuracies = [run.result().evaluate()["accuracy"] for run in sweep.runs]
    sampled = wb.train(graph, wb.GNN("sage", fanouts=[10, 10], seed=0), threads=1).result().evaluate()["accuracy"]
    print(np.mean(accuracies), np.std(accuracies), sampled)
    assert len(accuracies) == 10 and np.mean(accuracies) >= 0.825 and sampled >= 0.78
