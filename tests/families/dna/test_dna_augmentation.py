import numpy as np
import pandas as pd
import pytest
from planted import planted

import workbench as wb
from support import data
from workbench.families.dna.views import model_view
from workbench.families.dna.worker import kmers
from workbench.families.dna.worker.augmentation import _find_harm, choose_augmentation
from workbench.families.dna.worker.codes import StoredSequences, encode

KINDS = {"peaks": (True, 3), "stranded": (False, 3), "aligned": (True, 0), "assay": (False, 0), "noise": (False, 0)}
OPEN = {"reverse_complement": None, "shift": None}


def decide(sequences):
    stored = StoredSequences(sequences.path)
    return choose_augmentation(
        kmers.KmerFitter(stored, stored.facts["binary"]), OPEN, may_unpool=False, is_frozen=False
    )


def choices(settings):
    return settings["reverse_complement"], settings["shift"]


def other_strand(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.fixture(scope="module")
def assay():
    return planted("assay", 400, 16)


@pytest.fixture(scope="module")
def run(assay):
    return wb.train(assay, wb.SequenceCNN(epochs=2, seed=0, lr_decay=False), threads=1).wait()


@pytest.mark.parametrize("kind", KINDS)
def test_each_is_used_only_where_it_does_no_harm(kind):
    assert choices(decide(planted(kind, 600, 40))) == KINDS[kind]


@pytest.mark.slow
@pytest.mark.parametrize(("count", "length"), [(800, 24), (2000, 600), (30_000, 100)])
@pytest.mark.parametrize("kind", KINDS)
def test_that_holds_for_other_sizes(kind, count, length):
    assert choices(decide(planted(kind, count, length))) == KINDS[kind]


def test_harm_to_one_target_of_several_counts():
    assert choices(decide(planted("one of three", 1000, 60))) == (False, 3)
    falls = np.random.default_rng(0).normal(0, 0.1, (500, 50))
    assert _find_harm(falls) is None
    falls[:, 7] += 0.1
    assert _find_harm(falls) == 7


def test_neither_is_used_with_nothing_to_validate_on():
    sequences = planted("peaks", 6, 20, split={"test": 0.0})
    run = wb.train(sequences, wb.SequenceCNN(epochs=1), threads=1).wait()
    assert choices(run.settings) == (False, 0) and "pass shift=3" in run.settings["reasons"]["shift"]
    assert run.result().baselines("train")["linear_auc"].notna().all()


def test_the_choice_and_its_evidence_reach_the_run_the_model_and_its_export(run, assay, tmp_path, closing):
    model = wb.open_model(run.result().export(tmp_path / "model"))
    for settings in (run.settings, model.settings):
        assert (choices(settings), settings["pool_width"]) == ((False, 0), [1, 1])
        assert "The position matters. On 40 validation sequences" in settings["reasons"]["shift"]
    assert run.spec.shift is None
    text = assay.table()["sequence"].iloc[0]
    assert np.ptp(model.predict([text, other_strand(text)])["y"]) > 0.01
    assert "The strand matters" in "".join(part.value for part in closing(model_view(model)).children)


def test_given_settings_are_obeyed_and_the_other_is_still_chosen(assay):
    model = wb.train(assay, wb.SequenceCNN(reverse_complement=True, pool_width=2, epochs=1), threads=1).result()
    assert (choices(model.settings), model.settings["pool_width"]) == ((True, 0), [2, 2])
    assert list(model.settings["reasons"]) == ["shift"]
    text = assay.table()["sequence"].iloc[0]
    assert np.ptp(model.predict([text, other_strand(text)])["y"]) < 1e-5


def test_resuming_keeps_the_choice_and_ends_as_if_it_had_been_given(assay, run, monkeypatch):
    given = wb.SequenceCNN(epochs=2, seed=0, lr_decay=False, shift=0, reverse_complement=False)
    assert wb.train(assay, given, threads=1).result().predict().equals(run.result().predict())
    resumed = wb.train(assay, wb.SequenceCNN(epochs=1, seed=0, lr_decay=False), threads=1).wait()
    monkeypatch.setattr(kmers.KmerFitter, "fit", None)
    assert resumed.resume(epochs=2).result().predict().equals(run.result().predict())
    assert resumed.settings["reasons"] == run.settings["reasons"]


def test_the_linear_baseline_finds_what_gc_content_cannot(run):
    table = run.result().baselines("valid")
    assert table["linear_r"]["y"] > 0.8 > 0.5 > table["gc_r"]["y"]
    assert run.settings["baseline"] == {"method": "a linear model", "valid_r": pytest.approx(table["linear_r"]["y"])}


def test_kmers_are_counted_in_the_whole_by_half_and_by_position():
    (counts,) = kmers._counts(encode([b"AACNAC"], 6, ["x"]))
    whole, halves, placed, pairs, placed_pairs = np.split(counts, np.cumsum([4, 8, 24, 16]))
    assert (whole.tolist(), halves.tolist()) == ([3, 2, 0, 0], [2, 1, 0, 0, 1, 1, 0, 0])
    assert np.flatnonzero(placed).tolist() == [0, 4, 9, 16, 21]
    assert (pairs[:2].tolist(), pairs.sum(), np.flatnonzero(placed_pairs).tolist()) == ([1, 2], 3, [0, 17, 65])


def test_the_linear_model_learns_from_a_bounded_sample(assay, monkeypatch):
    monkeypatch.setattr(kmers, "MOST_BYTES", 50 * kmers._count_features(16))
    fitter = kmers.KmerFitter(StoredSequences(assay.path), False)
    assert (len(fitter.train_rows), len(fitter.best.valid_scores)) == (50, 25)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Left out")
def test_defaults_beat_gradient_boosting_on_splice_sites():
    model = wb.train(wb.read_sequences(data("splice-sites") / "mpsa.csv.gz"), wb.SequenceCNN(seed=0)).result()
    assert choices(model.settings) == (False, 0) and model.evaluate()["r"] >= 0.847


def test_validation_sees_both_classes_of_many_sequences_whose_labels_alternate():
    codes = np.random.default_rng(0).integers(4, size=(20_400, 16))
    texts = [row.tobytes().decode() for row in np.frombuffer(b"ACGT", np.uint8)[codes]]
    table = {"sequence": texts, "y": [0, 1] * 10_200, "split": ["train"] * 200 + ["valid"] * 20_200}
    spec = wb.SequenceCNN(epochs=1, conv_filters=4, reverse_complement=False, shift=0, seed=0)
    run = wb.train(wb.read_sequences(pd.DataFrame(table)), spec, threads=1).wait()
    assert 0.45 < run.history["valid_auc"].item() < 0.55
