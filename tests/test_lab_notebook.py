"""What a run records, the table and the browser of runs, and `clean`."""

import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from support import HOSTILE, clustered_edges, until
from workbench.widgets import RunBrowser

SCALE = 2


def helper(x):
    return SCALE * x


def fit(lr, epochs=2):
    for epoch in range(epochs):
        print(f"epoch {epoch} val_loss {helper(lr) + epoch} acc {epoch / 4}")


def fit_again(lr, epochs=2):
    return {"val_loss": helper(lr)}


@pytest.mark.process
def test_runs_are_recorded_listed_filtered_and_compared(home, tmp_path, monkeypatch, closing):
    monkeypatch.chdir(tmp_path)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "start"], check=True)
    first, second = wb.submit(fit, 0.1).wait(), wb.submit(fit_again, lr=0.15).wait()
    origin = first.origin
    assert origin["commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert origin["arguments"] == {"SCALE": 2, "epochs": 2, "lr": 0.1} and "def helper" in origin["source"]
    assert origin["packages"]["numpy"] == np.__version__ and not origin["modified"]

    first.name, first.notes = "baseline", HOSTILE
    assert wb.attach("baseline").notes == HOSTILE
    table = wb.runs().table()
    assert table.loc[first.id, ["name", "lr", "val_loss", "acc"]].tolist() == ["baseline", 0.1, 0.2, 0]
    assert table["val_loss"].tolist() == [0.3, 0.2]

    view = closing(RunBrowser())

    def listed():
        return [line.run for line in view._list.children]

    assert listed() == [second, first]
    assert [view._rows[first.id].cells[title] for title in ("lr", "val_loss", "acc")] == ["0.1", "0.200", "0"]
    for title, order in [("lr", [first, second]), ("lr", [second, first]), ("acc", [first, second])]:
        view._titles.value = title
        assert listed() == order
    view._titles.value = "val_loss"
    assert listed() == [first, second] and HOSTILE not in view._rows[first.id]._line.value
    view._words.value = "lr=0.1"
    assert listed() == [first] and "1 of 2 runs" in view._heading.value
    view._words.value = ""
    for line in view._list.children:
        line.tick.value = True
    assert '"added">+def fit_again' in view._differences.value and '"removed">-def fit(' in view._differences.value
    view._rows[second.id]._open(True)
    view._rows[second.id]._form.children[1].value = "from the browser"
    assert second.notes == "from the browser"


@pytest.mark.process
def test_an_open_notes_field_keeps_what_python_wrote_meanwhile(home, closing):
    run = wb.submit(abs, -1).wait()
    run.notes = "first"
    view = closing(RunBrowser())
    view._rows[run.id]._open(True)
    field = view._rows[run.id]._form.children[1]
    run.notes += "\nfrom Python"
    view.refresh()
    field.value = "first\ntyped"
    assert run.notes == field.value == "first\nfrom Python\ntyped"
    field.value = "only this"
    assert run.notes == "only this"


@pytest.mark.process
def test_the_browser_rests_and_wakes_for_a_new_run_and_for_a_deleted_trial(home, closing):
    view = closing(RunBrowser())
    until(lambda: not view._thread)
    sweep = wb.sweep(lambda x: {"loss": x}, {"x": [1, 2]}, minimize="loss").wait()
    until(lambda: not view._thread and sweep.id in view._rows)
    line = view._rows[sweep.id]
    assert (line.cells["status"], line.cells["loss"]) == ("finished", "1")
    assert line._buttons["Trials"].description == "▸ 2 trials" and list(view._rows) == [sweep.id]
    sweep.best.delete()
    until(lambda: line.cells["loss"] == "2")


def test_a_training_run_gives_back_its_spec_and_data(finished, graph):
    assert finished.spec == wb.Embedding(dim=16, epochs=6, seed=1) and finished.data.path == graph.path
    row = wb.runs().table().loc[finished.id]
    assert (row["dim"], row["valid_mrr"]) == (16, finished.history["valid_mrr"].max())


@pytest.mark.process
def test_the_table_shows_one_epoch_and_a_metric_keeps_its_column_beside_a_graph_run(finished, closing):
    def train(baseline):
        for epoch, (loss, val, test) in enumerate([(3, 0.70, 0.71), (2, 0.80, 0.75), (1, 0.74, 0.90)], 1):
            print(f"epoch {epoch} loss {loss} test_acc {test} val_acc {val}")

    run = wb.submit(train, "none").wait()
    row = type(wb.runs())([run, finished]).table().loc[run.id]
    assert row[["loss", "val_acc", "test_acc", "baseline"]].tolist() == [2, 0.8, 0.75, "none"]
    assert "loss (setting)" in row
    view = closing(RunBrowser())
    assert view._rows[run.id].cells["test_acc"] == "0.750"


def test_a_model_without_validation_shows_its_last_loss(home):
    spec = wb.Embedding("dot", dim=8, epochs=3, holdout=0, seed=0)
    run = wb.train(wb.read_edges(clustered_edges()), spec).wait().resume(epochs=4, lr=30).wait()
    assert wb.runs().table().loc[run.id, "loss"] == run.history["loss"].iloc[-1] > run.history["loss"].min()


def test_clean_removes_only_what_nothing_needs(home, kernel, capsys):
    trained, passed, opened, unused = (wb.read_edges(clustered_edges(prefix=p), valid=0.05) for p in "abcd")
    vectors, paths = wb.read_vectors(np.eye(3)), [data.path for data in (trained, passed, opened, unused)]
    run, function = wb.train(trained, wb.Embedding(dim=4, epochs=1)), wb.submit(lambda data: data.name, passed)
    kernel.run(f"graph = wb.Graph({str(opened.path)!r})")
    (leftover := home / "graphs" / f".{'0' * 20}.abcd.partial").mkdir()
    (cache := home / "cache" / f"outputs-{'0' * 20}").mkdir(parents=True)
    run.wait(), function.wait()
    del trained, passed, opened, unused
    wb.clean(dry_run=True)
    assert f"graphs/{paths[3].name}" in capsys.readouterr().out and paths[3].exists()
    wb.clean()
    assert [path.exists() for path in (*paths, leftover, cache)] == [True] * 3 + [False] * 3
    assert "a kernel or a job has it open" in capsys.readouterr().out
    assert len(run.result().vectors()) == 120 and len(vectors.vectors()) == 3
    kernel.restart()
    wb.clean()
    assert not paths[2].exists()


@pytest.mark.slow
def test_clean_takes_nothing_from_a_kernel_that_is_starting_runs(home, kernel, tmp_path):
    script = "import pathlib, workbench as wb\nwhile not pathlib.Path('done').exists():\n    wb.clean()"
    with (tmp_path / "said").open("w") as said:
        cleaner = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=said)
    try:
        kernel.run(f"""
for turn in range(3):
    run = wb.train(wb.read_edges({clustered_edges()!r}), wb.Embedding(dim=4, epochs=1))
    assert len(run.result().vectors()) == 120
    run.delete()""")
        kernel.run("import gc; del run; gc.collect()")
        until(lambda: "the import" in (tmp_path / "said").read_text() and not list(home.glob("graphs/*")))
    finally:
        (tmp_path / "done").touch()
        assert cleaner.wait(60) == 0
