"""Particular kinds of damage, and what each costs."""

import re
import shutil

import numpy as np
import pytest

import workbench as wb
from damaging import damage, make_run, newest_values
from support import ROOT, clustered_edges


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    """A home with one run, whose best epoch is 2 and whose latest is 3."""
    folder = tmp_path_factory.mktemp("pristine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_HOME", str(folder / "home"))
        make_run("embedding", "finished", folder)
    return folder / "home"


@pytest.fixture
def run(pristine, home):
    shutil.copytree(pristine, home)
    return wb.attach("subject")


def as_the_first_release_wrote(folder):
    for path in [*folder.rglob("checksums.json"), *folder.rglob("*.spare.json")]:
        path.unlink()


@pytest.mark.parametrize("way", ["emptied", "deleted"])
def test_a_lost_pointer_is_worked_out_again(run, home, way):
    as_the_first_release_wrote(home)
    best = (run.path / "checkpoints/epoch-000002/vectors.npy").read_bytes()
    damage(run.path / "checkpoints/pointer.json", way)
    assert (run.result()._paths["model"] / "vectors.npy").read_bytes() == best
    assert run.resume(epochs=4).wait().history["epoch"].tolist() == [1, 2, 3, 4]
    assert '"rewind","epoch":4' in (run.path / "attempts/0003/events.jsonl").read_text()
    assert (run.result()._paths["model"] / "vectors.npy").read_bytes() == best


def test_a_damaged_latest_checkpoint_is_set_aside_and_the_run_goes_on_from_the_best(run):
    right = newest_values(run)
    damage(run.path / "checkpoints/epoch-000003/vectors.npy", lambda content: content[:-8] + bytes(8))
    with pytest.warns(UserWarning, match=r"vectors\.npy is damaged, so the run goes on from epoch 2"):
        run.resume(epochs=3).wait()
    np.testing.assert_array_equal(newest_values(run), right)
    assert len(list(run.path.glob("checkpoints/damaged-epoch-000003-*/relations.npy"))) == 1


def test_a_damaged_best_checkpoint_has_a_remedy_that_works_as_printed(run):
    model, latest = run.result(), newest_values(run)
    model.vectors()  # the query worker now has the file open
    with (run.path / "checkpoints/epoch-000002/vectors.npy").open("r+b") as file:
        file.seek(500)
        file.write(bytes(4))
    with pytest.raises(wb.InputError, match=r"epoch-000002.vectors\.npy is damaged") as refusal:
        model.vectors()
    with pytest.warns(UserWarning, match="goes on from epoch 3"):
        eval(re.search(r"wb\.attach\S+\)", str(refusal.value))[0])
    np.testing.assert_array_equal(np.sort(run.result().vectors(), axis=None), np.sort(latest, axis=None))


def test_with_no_whole_checkpoint_resuming_is_refused_and_nothing_is_deleted(run):
    for epoch in (2, 3):
        damage(run.path / f"checkpoints/epoch-{epoch:06d}/vector_sums.npy", "zeroed")
    before = sorted(run.path.rglob("*"))
    with pytest.raises(wb.InputError, match=r"vector_sums\.npy is damaged.*nothing was deleted.*still gives the model"):
        run.resume(epochs=4)
    assert sorted(run.path.rglob("*")) == before and len(run.result().vectors()) == 120


@pytest.mark.process
def test_copies_and_ruins_among_the_runs_hide_no_other_and_are_not_removed(run, home):
    shutil.copytree(run.path / "attempts/0001", run.path / "attempts/0001.bak")
    backup = shutil.copytree(run.path / "checkpoints/epoch-000002", run.path / "checkpoints/epoch-000002.bak")
    (home / "runs/notes.txt").write_text("mine")
    ruin = wb.submit(int, name="ruin").wait()
    for file in ruin.path.glob("job*.json"):
        damage(file, "zeroed")
    assert {listed.id: listed.status for listed in wb.runs()} == {run.id: "finished", ruin.id: "failed"}
    for call in (wb.attach(ruin.id).result, wb.attach(ruin.id).resume, lambda: wb.attach("ruin")):
        with pytest.raises(wb.WorkbenchError, match=r"job\.json is damaged"):
            call()
    wb.attach(ruin.id).delete()
    assert wb.runs() == [run] and run.resume(epochs=4).wait().status == "finished" and backup.exists()


def test_a_damaged_history_says_so(run):
    damage(run.path / "attempts/0001/events.jsonl", "halved")
    with pytest.warns(UserWarning, match=r"events\.jsonl is damaged, so rows may be missing"):
        assert run.history["epoch"].tolist()[-1] == 3


def test_a_cut_checkpoint_is_not_exported(run, tmp_path):
    model = run.result()
    damage(model._paths["model"] / "vectors.npy", "halved")
    with pytest.raises(wb.InputError, match=r"vectors\.npy is damaged, missing or cut short"):
        model.export(tmp_path / "out")
    assert list(tmp_path.iterdir()) == [tmp_path / "home"]


def test_a_table_that_the_user_replaced_is_told_from_one_that_is_damaged(run, tmp_path):
    file = run.result().export(tmp_path / "out") / "vectors.npy"
    for spoil in (lambda content: content[:-64], lambda content: content[:200] + bytes(len(content) - 200)):
        damage((copy := shutil.copytree(file.parent, tmp_path / "copy")) / file.name, spoil)
        with pytest.raises(wb.InputError, match=r"vectors\.npy is damaged"):
            wb.open_model(copy).vectors()
        shutil.rmtree(copy)
    np.save(file, 2 * np.load(file))
    assert wb.open_model(file.parent).vectors().equals(2 * run.result().vectors())


@pytest.mark.parametrize("is_sealed", [True, False])
def test_reading_again_mends_a_damaged_import_for_its_runs(run, home, is_sealed):
    vectors = run.result().vectors()
    if not is_sealed:
        as_the_first_release_wrote(home)
    next(home.glob("graphs/*/entities.parquet")).unlink()
    with pytest.raises(wb.InputError, match=r"entities\.parquet is damaged.*read the data again"):
        run.resume(epochs=4)
    assert set(wb.read_edges(clustered_edges()).edges().itertuples(index=False)) == set(clustered_edges())
    assert run.result().vectors().equals(vectors)


@pytest.mark.parametrize("way", ["deleted", "emptied", "halved", "zeroed"])
def test_files_of_the_release_have_no_checksums_and_their_damage_is_found_all_the_same(home, tmp_path, way):
    shutil.unpack_archive(ROOT / "tests/stored/format-1.zip", tmp_path)
    for number, name in enumerate(["vectors.npy", "relations.npy", "model.json", "graph/entities.parquet"]):
        damage((export := shutil.copytree(tmp_path / "exports/embedding", tmp_path / str(number))) / name, way)
        with pytest.raises(wb.InputError, match=f"{name} is damaged.*export the model again"):
            wb.open_model(export).vectors()
    damage((export := tmp_path / "exports/embedding") / "graph/train.h5", way)
    with pytest.raises(wb.InputError, match=r"train\.h5 is damaged"):
        wb.open_model(export).evaluate()


def test_an_epoch_with_no_validation_figure_does_not_replace_the_best(tmp_path):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("ACGT"), 40)) for _ in range(300)]
    (tmp_path / "s.fa").write_text("".join(f">s{n}\n{text}\n" for n, text in enumerate(texts)))
    shares = "".join(f"s{n}\t{(text.count('G') + text.count('C')) / 40}\n" for n, text in enumerate(texts))
    (tmp_path / "gc.tsv").write_text(f"name\tgc\n{shares}")
    data = wb.read_sequences(tmp_path / "s.fa", targets=tmp_path / "gc.tsv")
    run = wb.train(data, wb.SequenceCNN(hidden_units=[1], epochs=4, lr_decay=False, seed=0), threads=1).wait()
    figures = run.resume(epochs=14, lr=10).wait().history["valid_r"]
    assert np.isnan(figures.iloc[-1])
    assert run.result().evaluate("valid")["r"] == pytest.approx(figures.max(), abs=1e-4)


@pytest.mark.parametrize(("old", "new"), [(b'"best": 2', b'"best": 3'), (b'"valid_mrr": 0.', b'"valid_mrr":-0.')])
def test_a_pointer_with_one_changed_character_gives_way_to_its_spare(run, old, new):
    for pin in run.path.glob("checkpoints/*.pin"):
        pin.unlink()
    damage(run.path / "checkpoints/pointer.json", lambda content: content.replace(old, new))
    assert run.resume(epochs=4).wait().result()._files.folder.name == "epoch-000002"


def test_a_changed_checksum_is_not_blamed_on_its_file(run):
    right = run.result().vectors()
    damage(run.path / "checkpoints/epoch-000002/checksums.json", lambda content: content.replace(b', "', b', "0', 1))
    assert run.result().vectors().equals(right) and run.resume(epochs=4).wait().status == "finished"
