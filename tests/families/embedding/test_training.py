import json
import shutil
import warnings

import h5py
import numpy as np
import pytest

import workbench as wb
from support import FOREVER, clustered_edges, in_private_mounts, read_splits, saved_epoch, until
from workbench.families.embedding import sizing
from workbench.families.embedding.settings import Settings
from workbench.jit import processor
from workbench.units import GB, MB

CHANCE = np.mean(1 / np.arange(1, 121))


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "distmult"},
        {"model": "transe", "loss": "ranking", "batch_negatives": 20, "uniform_negatives": 20},
        {"model": "rotate", "dynamic": False, "corrupt": "tail"},
        {"model": "cosine"},
        {"model": "dot", "loss": "logistic", "global_embedding": True, "edge_chunks": 2},
        {"operator": {"near": "affine"}, "bias": True, "dynamic": False, "max_norm": 3},
    ],
    ids=str,
)
def test_each_model_learns(graph, settings):
    run = wb.train(graph, wb.Embedding(dim=16, epochs=8, seed=0, **settings), threads=1).wait()
    assert run.status == "finished", run.diagnosis
    assert run.history["valid_mrr"].max() > 1.3 * CHANCE
    assert run.history["loss"].iloc[-1] < run.history["loss"].iloc[0]
    assert run.settings["step"] == ("torch" if "bias" in settings else "fused")


def test_a_margin_needs_the_ranking_loss_whether_that_is_given_or_the_default(graph):
    run = wb.train(graph, wb.Embedding("cosine", margin=0.3, dim=4, epochs=1)).wait()
    assert (run.status, run.settings["loss"], run.settings["margin"]) == ("finished", "ranking", 0.3)
    assert wb.Embedding("distmult", comparator="cos", margin=0.3).margin == 0.3
    for other in ({"loss": "softmax"}, {"comparator": "dot"}):
        with pytest.raises(wb.SpecError, match="belongs to the ranking loss"):
            wb.Embedding("cosine", margin=0.3, **other)


def test_a_run_records_its_history_and_keeps_the_best_epoch(finished, model):
    assert finished.history["epoch"].tolist() == [1, 2, 3, 4, 5, 6]
    assert model.evaluate("valid")["mrr"] == pytest.approx(finished.history["valid_mrr"].max())
    assert finished.diagnosis is None


def test_without_validation_edges_a_stated_holdout_stops_training_early():
    run = wb.train(wb.read_edges(clustered_edges()), wb.Embedding(dim=16, epochs=200, patience=2, seed=0))
    model, history = run.result(), run.history
    assert len(history) == history["valid_mrr"].idxmax() + 3 < 200
    assert "held out" in run.settings["validation"]
    held = model.evaluate("valid")["count"]
    assert np.sum(run.progress.panel["layout"]["buckets"]) == len(clustered_edges()) - held
    with pytest.raises(wb.InputError, match=r'no .test. edges.*evaluate\("valid"\)'):
        model.evaluate()


def test_one_edge_is_enough_to_train():
    model = wb.train(wb.read_edges([("a", "b")]), wb.Embedding(epochs=2)).result()
    assert model.neighbors("a")["name"].tolist() == ["b"]


@pytest.mark.process
def test_stop_keeps_a_model_and_resume_carries_on_with_changes(graph):
    run = wb.train(graph, wb.Embedding(dim=8, epochs=FOREVER))
    until(lambda: saved_epoch(run) >= 2)
    assert run.wait(0.1).status == "running"
    with pytest.raises(wb.SpecError, match="Stop it first"):
        run.resume(epochs=5)
    with pytest.raises(wb.SpecError, match=r"pause\(\) first"):
        run.resume(lr=0.5)
    assert run.stop().status == "stopped"
    done, early = saved_epoch(run), run.result()
    before = early.vectors()
    for change, message in (({"dim": 32}, "dim cannot change"), ({"epochs": 1}, "done already"), ({"lr": -1}, "lr=-1")):
        with pytest.raises(wb.SpecError, match=message):
            run.resume(**change)
    assert run.resume(epochs=done + 20, lr=0.05, threads=1, memory="1GB").wait().status == "finished"
    assert run.history["epoch"].tolist() == list(range(1, done + 21))
    assert (run.settings["lr"], run.settings["threads"], run.settings["memory"]) == (0.05, 1, GB)
    assert early.vectors().equals(before)
    assert run.peak_memory > 20 * MB


def test_divergence_stops_at_once_and_keeps_the_last_good_epoch(graph):
    run = wb.train(graph, wb.Embedding(dim=8, epochs=2)).wait()
    with pytest.raises(
        wb.RunFailed, match=rf'diverged.*Epoch 2 is saved.*wb.attach\("{run.id}"\).resume\(lr='
    ) as failure:
        run.resume(epochs=9, lr=1e30).result()
    assert failure.value.diagnosis.cause == "diverged"
    assert np.isfinite(wb.open_model(run.path).vectors().to_numpy()).all()
    assert run.resume(lr=0.1).wait().history["epoch"].tolist() == list(range(1, 10))


def test_warm_start_by_name_can_freeze_what_is_old(model):
    edges = [
        *clustered_edges(),
        *((f"new{i}", relation, f"n{4 * j}") for i in range(3) for j in range(25) for relation in ("near", "likes")),
    ]
    grown = wb.train(wb.read_edges(edges), wb.Embedding(epochs=5, seed=0), init=model, freeze=True, threads=1).result()
    old = model.vectors()
    assert grown.vectors(old.index).equals(old)
    assert grown.score([("n1", "next", "n2")]) == model.score([("n1", "next", "n2")])
    assert all(int(name[1:]) % 4 == 0 for name in grown.predict(head="new0", relation="likes", k=5, known=True)["name"])
    with pytest.raises(wb.SpecError, match="dim=8 differs"):
        wb.train(wb.read_edges(edges), wb.Embedding(dim=8), init=model)


def test_typed_weighted_and_featurized_graphs_train():
    rows = [
        (f"u{u}", "buys", f"{('red', 'blue')[u % 2]} {thing}", 0.5 + u % 2)
        for u in range(40)
        for thing in ("hat", "cup", "pen")
    ]
    rows += [(f"u{u}", "knows", f"u{(u + 2) % 40}", 1) for u in range(40)]
    types = {"buys": ("user", "item"), "knows": ("user", "user")}
    graph = wb.read_edges(rows, types=types, featurized={"item": " "}, partitions=4)
    model = wb.train(graph, wb.Embedding(model="dot", dim=8, epochs=10, seed=0)).result()
    assert all(name.startswith("red") for name in model.predict(head="u0", relation="buys", k=3, known=True)["name"])
    items = model.vectors(type="item")
    np.testing.assert_allclose(
        items.loc["red hat"] - items.loc["red cup"], items.loc["blue hat"] - items.loc["blue cup"], atol=1e-5
    )


@pytest.mark.process
def test_partitions_follow_the_memory_cap():
    ring = np.arange(400_000)
    graph = wb.read_edges(np.stack([ring, np.roll(ring, 1)], axis=1))
    spec = wb.Embedding(model="dot", dim=200, epochs=1, batch_negatives=10, uniform_negatives=10)
    run = wb.train(graph, spec, memory="520MB").wait()
    assert run.status == "finished", run.diagnosis
    assert run.settings["partitions"] > 3
    assert run.peak_memory < sizing.memory_estimate(Settings(**run.result().settings), graph._folder) <= 520 * MB
    with pytest.raises(wb.SpecError, match=r'needs about.*Nothing was started.*memory="'):
        wb.train(graph, spec, memory="100MB")
    run.delete()


@pytest.mark.process
def test_a_checkpoint_is_written_from_a_copy_only_where_that_fits_and_holds_its_own_epoch():
    ring = np.arange(300_000)
    graph = wb.read_edges(np.stack([ring, np.roll(ring, 1)], axis=1))
    spec = wb.Embedding("dot", dim=100, epochs=2, batch_negatives=10, uniform_negatives=10, holdout=0, seed=0)
    sums = []
    for memory, has_copy in (("600MB", False), ("1GB", True)):
        run = wb.train(graph, spec, memory=memory, threads=2)
        run._checkpoints.folder.mkdir(exist_ok=True)
        run._checkpoints.pin(1)
        params = run.wait()._job.request()["params"]
        assert (run.status, run.settings["partitions"], params["has_room_for_copy"]) == ("finished", 1, has_copy)
        assert run.peak_memory < params["estimate"]
        sums.append([np.load(run._checkpoints.path(epoch) / "vector_sums.npy").sum(dtype=float) for epoch in (1, 2)])
        run.delete()
    assert sums[1] == pytest.approx(sums[0], rel=0.02) and sums[0][1] > 1.3 * sums[0][0]


@pytest.mark.process
def test_more_partitions_than_pay_get_a_warning_whose_remedy_ends_it():
    with pytest.warns(UserWarning, match="In 64 partitions.*several times slower.*partitions=1") as caught:
        run = wb.train(wb.read_edges(clustered_edges(), partitions=64), wb.Embedding(dim=8, epochs=1))
    assert until(lambda: run.settings.get("warning")) == str(caught.pop(UserWarning).message)
    run.stop()
    with warnings.catch_warnings(action="error", category=UserWarning):
        for partitions in (1, 4):
            wb.train(wb.read_edges(clustered_edges(), partitions=partitions), wb.Embedding(dim=8, epochs=1)).stop()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_given_precision_is_the_one_that_is_used(graph, precision):
    run = wb.train(graph, wb.Embedding(dim=64, epochs=6, precision=precision, seed=0), device="cpu")
    assert run.result().evaluate()["mrr"] > 2 * CHANCE
    assert (run.settings["step"], run.settings["precision"]) == ("fused", precision)
    assert ("warning" in run.settings) == (precision == "bfloat16" and not processor.GAINS_BY_BFLOAT16)


@pytest.mark.process
def test_a_checkpoint_held_open_by_another_process_does_not_disturb_training(graph):
    run = wb.train(graph, wb.Embedding(dim=8, epochs=2)).wait()
    held = [np.load(path, mmap_mode="r") for path in run.path.glob("checkpoints/epoch-*/vectors.npy")]
    copies = [array.copy() for array in held]
    with h5py.File(graph._folder.edges_file("train")):
        assert run.resume(epochs=8).wait().status == "finished"
    assert held and all(np.array_equal(*pair) for pair in zip(held, copies, strict=True))


@pytest.mark.process
def test_training_needs_no_room_in_dev_shm(home):
    script = """
import numpy as np, workbench as wb
ring = np.arange(150_000)
graph = wb.read_edges(np.stack([ring, np.roll(ring, 1)], axis=1))
print(wb.train(graph, wb.Embedding(dim=200, epochs=1, batch_negatives=10, uniform_negatives=10)).wait().status)
"""
    assert in_private_mounts({"/dev/shm": "64m"}, script).strip() == "finished"


def test_a_moved_home_still_holds_its_runs(home, tmp_path, monkeypatch):
    run = wb.train(wb.read_edges(clustered_edges()), wb.Embedding(dim=8, epochs=1), name="mine").wait()
    assert home.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("WORKBENCH_HOME", str(shutil.move(home, tmp_path / "elsewhere")))
    moved = wb.attach("mine")
    assert wb.runs() == [moved] == [wb.attach(run.id)]
    assert len(moved.resume(epochs=2).result().vectors()) == 120
    with pytest.raises(wb.InputError, match="Did you mean 'mine'"):
        wb.attach("mien")
    manifest = moved.path / "job.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))
    with pytest.raises(wb.InputError, match=r"format 99.*Upgrade"):
        wb.attach(run.id)
    moved.delete()
    assert wb.runs() == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "ComplEx"}, "Did you mean 'complex'"),
        ({"dim": 7}, "must be even"),
        ({"dim": 8.5}, "whole number"),
        ({"epochs": True}, "whole number"),
        ({"lr": float("nan")}, "finite"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"batch_negatives": 0, "uniform_negatives": 0}, "nothing to be contrasted"),
        ({"relation_weight": {"a": -1}}, r"relation_weight\['a'\]"),
    ],
)
def test_a_bad_spec_fails_where_it_is_made(settings, message):
    with pytest.raises(wb.SpecError, match=message):
        wb.Embedding(**settings)


@pytest.mark.parametrize(
    "options", [{"memory": "lots"}, {"memory": 2}, {"threads": 0}, {"device": "tpu"}, {"freeze": True}]
)
def test_bad_resources_are_refused_by_name(graph, options):
    with pytest.raises(wb.SpecError, match=next(iter(options))):
        wb.train(graph, **options)


def test_defaults_reach_the_target_on_umls():
    assert wb.train(read_splits("umls"), wb.Embedding(seed=0)).result().evaluate()["mrr"] >= 0.90


@pytest.mark.slow
def test_defaults_reach_the_target_on_fb15k_237_in_one_partition_and_in_four():
    whole, parted = (wb.train(read_splits("fb15k-237", partitions=count)).result().evaluate() for count in (None, 4))
    print(whole, parted)
    assert whole["mrr"] >= 0.32
    assert (whole["count"], whole["unseen"]) == (20_466, 28)
    assert parted["mrr"] >= whole["mrr"] - 0.02


@pytest.mark.process
def test_a_model_that_is_named_must_be_that_of_init_and_one_that_is_not_follows_it(graph):
    earlier = wb.train(graph, wb.Embedding("transe", dim=8, epochs=1)).result()
    with pytest.raises(wb.SpecError, match="model='complex' differs from init's 'transe'"):
        wb.train(graph, wb.Embedding("complex"), init=earlier)
    run = wb.train(graph, eval(f"wb.{wb.Embedding(epochs=1)!r}"), init=earlier).stop()
    assert run.settings["model"] == "transe" and run.name.startswith("transe on")
