"""Someone else's network runs its code only after `open_model(path, trust=True)`."""

import pickle
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from support import clustered_edges
from workbench.families.gnn import calls
from workbench.families.gnn.views import model_view
from workbench.jobs.tasks import write_in_worker

NEAR = [(head, tail) for head, relation, tail in clustered_edges(edges=300) if relation == "near"]
NODES = pd.DataFrame({"name": [f"n{n}" for n in range(120)], "label": np.arange(120) % 4})
FEATURES = np.random.default_rng(0).normal(size=(120, 3))


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A run and its export. Unpickling their network makes the folder `marker`."""
    folder = tmp_path_factory.mktemp("made")
    marker = folder / "ran"

    class Marking:
        def __reduce__(self):
            return mark, ()

    def mark():
        import os

        os.makedirs(os.environ["MARKER"], exist_ok=True)  # noqa: PTH103
        return Marking()

    def build(features, classes, marking=Marking()):  # noqa: B008
        import torch

        class Linear(torch.nn.Linear):
            def forward(self, x, edge_index):
                return super().forward(x)

        return Linear(features, classes)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MARKER", str(marker))
        run = wb.train(wb.read_edges(NEAR, nodes=NODES, features=FEATURES), wb.GNN(build, epochs=2), threads=1)
        model = run.result()
        answers = {"vectors": model.vectors(), "predictions": model.predict(), "scores": model.evaluate()}
        yield SimpleNamespace(run=run, export=model.export(folder / "export"), marker=marker, **answers)


@pytest.fixture(autouse=True)
def not_run_yet(made, home):
    """Each test has an empty home, as someone else would."""
    shutil.rmtree(made.marker, ignore_errors=True)


def following_the_remedy(error):
    return eval(re.search(r"wb\.open_model\(.*trust=True\)", str(error.value))[0])


def test_an_export_gives_its_vectors_and_predictions_without_running_its_code(made, tmp_path, closing):
    opened = wb.open_model(made.export)
    vectors, predictions, scores = opened.vectors(), opened.predict(), opened.evaluate()
    again = wb.open_model(opened.export(tmp_path / "again"))
    assert again.predict().equals(predictions) and again.vectors().equals(vectors)
    np.testing.assert_array_equal(wb.read_vectors(made.export).vectors(vectors.index), vectors)
    assert "valid accuracy" in closing(model_view(opened))._draw_snapshot()
    assert not made.marker.exists()
    assert made.vectors.equals(vectors) and made.predictions.equals(predictions) and made.scores == scores


def test_judging_another_graph_takes_trust_and_the_error_says_how(made):
    opened, other = wb.open_model(made.export), wb.read_edges(NEAR[1:], nodes=NODES, features=FEATURES)
    for model in (opened, pickle.loads(pickle.dumps(opened))):
        with pytest.raises(wb.InputError, match="If you trust them") as refused:
            model.evaluate(data=other)
    assert not made.marker.exists()
    right = opened.predict()["predicted"] == opened.predict()["label"]
    assert following_the_remedy(refused).evaluate(data=other) == {"accuracy": right.mean(), "count": 120}
    assert made.marker.exists()


def test_a_runs_folder_runs_no_code_by_any_door(made, tmp_path, closing):
    opened = wb.open_model(made.run.path)
    for call in (
        opened.vectors,
        opened.predict,
        opened.map,
        opened.clusters,
        lambda: opened.export(tmp_path / "whole"),
        lambda: opened.export(tmp_path / "vectors.tsv"),
        lambda: wb.read_vectors(made.run.path),
        lambda: wb.read_edges(NEAR, features=opened),
    ):
        with pytest.raises(wb.InputError, match="trust=True"):
            call()
    assert "trust=True" in closing(model_view(opened))._draw_snapshot()
    with pytest.raises(wb.InputError, match="True or False"):
        wb.open_model(made.run.path, trust="no")
    assert not made.marker.exists()


def test_a_worker_that_was_not_told_to_trust_refuses_too(made, tmp_path):
    """The folder may have been replaced since the kernel saw a built-in network in it."""
    files = wb.open_model(made.export)._files
    with pytest.raises(wb.InputError, match="trust=True"):
        write_in_worker("The prediction", tmp_path / "outputs", lambda output: calls.infer(files, None, output))
    assert not made.marker.exists()


def test_no_file_of_an_export_names_a_folder_of_its_maker(made):
    folders = {Path.cwd(), Path(__file__).parent, Path(sys.prefix), made.run.path.parent.parent}
    for file in filter(Path.is_file, made.export.rglob("*")):
        assert [folder for folder in folders if bytes(folder) in file.read_bytes()] == [], file
