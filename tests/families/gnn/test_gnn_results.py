import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import workbench as wb
from support import clustered_edges
from workbench.families.gnn.views import model_view
from workbench.maps.captions import caption
from workbench.maps.run_map import RunMap
from workbench_widgets.runs import summary

NEAR = [(head, tail) for head, relation, tail in clustered_edges(edges=900) if relation == "near"]
NUMBERS = np.random.default_rng(0).permutation(120)
NODES = pd.DataFrame({"name": [f"n{n}" for n in NUMBERS], "label": np.minimum(NUMBERS % 4, 2)})
NODES["split"] = np.repeat(["train", "valid", "test"], 40)
FEATURES = np.eye(3)[NODES["label"]] + np.random.default_rng(0).normal(0, 1.5, (120, 3))


@pytest.fixture(scope="module")
def run():
    graph = wb.read_edges(NEAR, nodes=NODES, features=FEATURES)
    return wb.train(graph, wb.GNN(epochs=80, lr=0.05, seed=0), threads=1).wait()


def test_the_last_frame_and_the_figures_are_those_of_the_kept_epoch(run):
    kept, source = run.progress.best, RunMap(run)
    kind, frame = source.folder.newest()
    assert kept["epoch"] < 80 and caption(kind, frame).endswith(f"epoch {kept['epoch']}, which was kept")
    shown = source.points(frame).set_index("name")["predicted"]
    assert shown.tolist() == run.result().predict(list(shown.index))["predicted"].astype(int).tolist()
    figures = summary.status_line(run.state, run.progress)
    assert f"<small>valid_accuracy</small><b>{kept['valid_accuracy']:.4g}</b>" in figures


def test_an_embeddings_last_frame_is_that_of_the_kept_epoch(graph):
    run = wb.train(graph, wb.Embedding(dim=8, epochs=40, patience=1, lr_decay=False, seed=0), threads=1).wait()
    assert RunMap(run).folder.newest()[1].facts["epoch"] == run.progress.best["epoch"] < len(run.history)


def test_results_come_in_the_order_of_the_node_table(run):
    model = run.result()
    for result in (model.predict(), model.vectors(), model.clusters(2)):
        assert list(result.index) == NODES["name"].tolist()
    partly = wb.read_edges([("a", "b"), ("c", "d")], nodes=pd.DataFrame({"name": ["d", "z", "b"], "x": 1}))
    assert list(wb.train(partly, wb.Embedding(dim=2, epochs=1)).result().vectors().index) == list("dzbac")


def test_the_accuracy_stands_beside_that_of_the_features_alone_and_of_the_majority(run, closing):
    model, features = run.result(), StandardScaler().fit(FEATURES[:40]).transform(FEATURES)
    alone = LogisticRegression().fit(features[:40], NODES["label"][:40])
    expected = [alone.score(features[80:], NODES["label"][80:]), NODES["label"][80:].value_counts().max() / 40]
    assert model.baselines()["accuracy"][:3].tolist() == pytest.approx([model.evaluate()["accuracy"], *expected])
    shown, live = closing(model_view(model))._draw_snapshot(), summary.status_line(run.state, run.progress)
    for method, value in model.baselines("valid")["accuracy"][1:].items():
        assert f"{method} {value:.4g}" in shown
        assert f"{method}</small><b>{value:.3f}" in live or method == "label propagation"


def test_a_model_gives_features_by_name(run):
    vectors = pd.DataFrame(FEATURES, NODES["name"])[::-1]
    vectors.loc["a stranger"] = 9.0
    graph = wb.read_edges(NEAR, nodes=NODES, features=wb.read_vectors(vectors))
    again = wb.train(graph, wb.GNN(epochs=3, lr=0.05, seed=0), threads=1).wait()
    np.testing.assert_allclose(again.history["loss"], run.history["loss"][:3], rtol=1e-4)
    with pytest.raises(wb.InputError, match="no vector for 1 of the 120 nodes, such as 'n5'"):
        wb.read_edges(NEAR, features=wb.read_vectors(vectors.drop("n5")))
    with pytest.raises(wb.InputError, match=r"result\(\)"):
        wb.read_edges(NEAR, features=run)


def test_a_typed_model_gives_each_type_its_own_features():
    edges, types = [("1", "1"), ("1", "2"), ("2", "3")], ("user", "item")
    model = wb.train(wb.read_edges(edges, types=types), wb.Embedding("dot", dim=4, epochs=1)).result()
    stored = np.load(wb.read_edges(edges, types=types, features=model)._folder.features_folder / "dense.npy")
    np.testing.assert_array_equal(stored, np.load(model._files.folder / "vectors.npy"))
    with pytest.raises(wb.InputError, match="same types="):
        wb.read_edges(edges, features=model)


def test_a_label_with_the_name_of_a_column_of_the_predictions_replaces_nothing():
    nodes = pd.DataFrame({"id": NODES["name"], "name": NUMBERS % 2, "high": NUMBERS // 60, "split": NODES["split"]})
    graph = wb.read_edges(NEAR, nodes=nodes, features=FEATURES)
    predicted = wb.train(graph, wb.GNN(label=["name", "high"], epochs=1)).result().predict()
    assert set(predicted.reset_index()["name"]) == set(NODES["name"])
    assert predicted["name (label)"].between(0, 1).all()
