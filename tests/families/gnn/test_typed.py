import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import workbench as wb
from support import data
from workbench.families.gnn.views import model_view
from workbench.families.gnn.worker.paths.inputs import mean_labels

PAPERS, AUTHORS = np.arange(150), np.arange(30)
SPLIT = np.repeat(["train", "valid", "test"], 50)


def bibliography(features=None, seed=0, labels=PAPERS % 3, noise=1):
    """A paper's class is that of those who wrote it. Those who read it have another, so relations matter."""
    rng = np.random.default_rng(seed)
    edges = []
    for paper in PAPERS:
        edges += [(f"a{3 * rng.integers(10) + paper % 3}", "wrote", f"p{paper}") for _ in range(2)]
        edges += [(f"a{3 * rng.integers(10) + (paper + n) % 3}", "read", f"p{paper}") for n in (1, 1, 2, 2)]
        edges += [(f"a{rng.integers(30)}", f"noise {n}", f"p{paper}") for n in range(noise)]
    papers = pd.DataFrame({"name": [f"p{n}" for n in PAPERS], "type": "paper", "label": labels, "split": SPLIT})
    authors = pd.DataFrame({"name": [f"a{n}" for n in AUTHORS], "type": "author"})
    nodes = pd.concat([papers.astype(str), authors])
    return wb.read_edges(edges, columns=["head", "relation", "tail"], nodes=nodes, types="type", features=features)


def fit(graph, model=None, epochs=2, layers=2, **settings):
    return wb.train(graph, wb.GNN(model, epochs=epochs, layers=layers, seed=0, **settings), threads=1).wait()


TOPICS = np.eye(3)[AUTHORS % 3] + np.random.default_rng(0).normal(0, 0.2, (30, 3))
WORDS = sparse.random_array((150, 40), density=0.1, rng=0)


@pytest.mark.parametrize("features", [{"author": TOPICS}, {"paper": WORDS}, None])
def test_the_default_network_tells_relations_apart_with_any_features(features):
    model = fit(bibliography(features)).result()
    table = model.baselines()["accuracy"]
    assert model.settings["model"] == "paths" and table["this model"] > 0.85 > 0.6 > table.iloc[1:].max()
    assert ("logistic regression on the features" in table) == bool(features)


def test_it_resumes_exports_and_places_every_type(tmp_path):
    graph = bibliography({"author": TOPICS})
    whole, parted = fit(graph, epochs=4, batch_size=20), fit(graph, epochs=2, batch_size=20).resume(epochs=4).wait()
    assert parted.history["loss"].equals(whole.history["loss"])
    model = whole.result()
    assert model.evaluate("valid")["accuracy"] == whole.history["valid_accuracy"].max()
    assert model.evaluate("valid")["fitted_on"] == 50 and "fitted_on" not in model.evaluate("test")
    view = model_view(model)
    assert "Optimistic: the model was partly fitted to 50" in view._draw_snapshot()
    view.close()
    predictions, exported = model.predict(), model.export(tmp_path / "model")
    assert model.vectors().shape == (180, 64) and predictions["confidence"].between(1 / 3, 1).all()
    whole.delete()
    assert wb.open_model(exported).predict().equals(predictions)


def test_a_node_is_given_neither_its_own_label_nor_any_test_label():
    labels = np.random.default_rng(0).integers(3, size=150)
    changed = np.where(SPLIT == "test", (labels + 1) % 3, labels)
    first, second = (fit(bibliography(labels=each), epochs=1) for each in (labels, changed))
    assert first.result().predict()["confidence"].equals(second.result().predict()["confidence"])

    def all_average(values):
        return np.tile(values.mean(axis=0), (len(values), 1))

    one_each = np.eye(20, dtype=np.float32)
    assert not mean_labels(all_average, one_each, may_return=True).diagonal().any()
    assert mean_labels(all_average, one_each, may_return=False).diagonal().all()


def test_paths_are_bounded_and_one_useful_relation_is_found_among_many():
    model = fit(bibliography({"author": TOPICS}, noise=60)).result()
    assert len(model.settings["paths"]) <= 32 and ["paper <-wrote- author"] in model.settings["paths"]
    assert model.evaluate()["accuracy"] > 0.85


def test_only_a_model_whose_types_all_have_features_is_evaluated_on_another_graph():
    features = {"author": TOPICS, "paper": WORDS}
    model = fit(bibliography(features)).result()
    assert model.evaluate(data=bibliography(features, seed=1))["accuracy"] > 0.85
    for other, message in (
        (bibliography({"paper": WORDS}), "'author' lack"),
        (bibliography(features, noise=0), "noise"),
    ):
        with pytest.raises(wb.WorkbenchError, match=message):
            model.evaluate(data=other)
    with pytest.raises(wb.InputError, match="Give every type features"):
        fit(bibliography()).result().evaluate(data=bibliography(seed=1))


def test_other_layers_take_features_by_type_and_the_label_is_never_a_feature():
    graph = bibliography({"author": TOPICS, "paper": np.column_stack([WORDS.toarray()[:, :2], PAPERS % 3])})
    for model in ("sage", "paths"):
        assert len(fit(graph, model).result().settings["label_features"]) == 1
    assert fit(graph, heads=2).settings["model"] == "gat"


def test_several_labels_and_many_classes_need_no_validation_nodes():
    names, groups = np.arange(320), np.arange(320) % 40
    nodes = pd.DataFrame({"name": names, "label": groups, "odd": groups % 2, "high": groups // 20})
    nodes["split"] = np.where(np.random.default_rng(0).random(320) < 0.8, "train", "test")
    edges = [(n, relation, (n + step) % 320) for n in names for relation, step in (("same", 80), ("next", 1))]
    graph = wb.read_edges(edges, columns=["head", "relation", "tail"], nodes=nodes)
    for label in ("label", ["odd", "high"]):
        assert fit(graph, epochs=1, layers=1, label=label).result().evaluate()["accuracy"] > 0.9


def test_label_propagation_follows_the_edges():
    chains = [(f"{side}{n}", f"{side}{n + 1}") for side in "ab" for n in range(5)]
    names = [f"{side}{n}" for side in "ab" for n in range(6)]
    nodes = pd.DataFrame({"name": names, "label": [name[0] for name in names], "split": (["train"] + ["test"] * 5) * 2})
    table = fit(wb.read_edges(chains, nodes=nodes), "paths").result().baselines()["accuracy"]
    assert table.iloc[1:].to_dict() == {"the majority class": 0.5, "label propagation": 1}


@pytest.mark.slow
@pytest.mark.parametrize("has_features", [True, False])
def test_acm_is_classified_better_than_by_any_baseline(has_features):
    folder = data("acm")
    features = {"paper": folder / "paper_features.npz"} if has_features else None
    graph = wb.read_edges(folder / "edges.tsv", nodes=folder / "nodes.tsv", types="type", features=features)
    assert wb.train(graph, wb.GNN(seed=0)).result().baselines()["accuracy"].idxmax() == "this model"
