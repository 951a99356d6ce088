"""The files in `tests/cases/dna`, each in a layout that users have."""

import numpy as np
import pandas as pd
import pytest
from dna_files import here, source, whole  # noqa: F401
from memelite.io import read_meme

import workbench as wb
from support import ROOT
from workbench.io.worker.motif_formats import read_motifs

CASES = ROOT / "tests" / "cases" / "dna"


def read_activity(case, **options):
    sequences = wb.read_sequences(CASES / case / "seqs.fa", targets=CASES / case / "activity.tsv", **options)
    given = pd.read_csv(CASES / case / "activity.tsv", sep="\t", index_col="name")
    return sequences, whole(sequences).loc[given.index], given


def check_windows(sequences, bed):
    peaks = pd.read_csv(bed, sep="\t", header=0 if "header" in bed.parent.name else None).to_numpy()
    starts = [(name, int(start + end) // 2 - 40) for name, start, end in peaks]
    assert sorted(whole(sequences).index) == sorted(f"{name}:{start}-{start + 80}" for name, start in starts)
    assert (len(starts), sequences.length, len(sequences.targets)) == (30, 80, 1)


def test_coordinates_are_not_targets():
    sequences, found, given = read_activity("activity-with-coordinates")
    assert (len(found), sequences.targets) == (40, ["liver", "heart"])
    assert (found[sequences.targets] == given[sequences.targets]).all(axis=None)
    assert "'chr', 'start', 'end'" in repr(sequences)


def test_each_class_becomes_a_target():
    sequences, found, given = read_activity("activity-class-names")
    assert (len(found), sequences.targets) == (40, ["background", "enhancer", "promoter"])
    assert (found[sequences.targets] == pd.get_dummies(given["class"])).all(axis=None)


def test_the_names_of_bedtools_are_split_by_chromosome():
    sequences, found, _ = read_activity("getfasta-names-split", split={"valid": ["chr3"], "test": ["chr4"]})
    assert sequences.num_sequences == {"train": 20, "valid": 10, "test": 10}
    assert found.query("split == 'test'").index.str.contains("::chr4:").all()


def test_a_table_holds_the_sequences():
    sequences = wb.read_sequences(path := CASES / "sequences-in-a-table" / "train.csv")
    found = whole(sequences).loc[[str(row) for row in range(1, 41)], ["sequence", "label"]]
    assert (sequences.length, sequences.targets) == (60, ["label"])
    assert found.to_numpy().tolist() == pd.read_csv(path).to_numpy().tolist()


@pytest.mark.parametrize("case", ["bed-r-quoted", "bed-header-row", "bed-scientific-notation"])
def test_peaks_as_r_writes_them(case):
    genome, bed = next((CASES / case).glob("genome.*")), CASES / case / "peaks.bed"
    check_windows(wb.read_sequences(genome, targets={"open": bed}, length=80), bed)


def test_a_bed_file_without_a_name_gets_an_offer_that_works(monkeypatch):
    monkeypatch.chdir(folder := CASES / "bed-as-targets")
    with pytest.raises(wb.InputError, match=r'targets=\{"peaks": "peaks.bed"\}') as asked:
        wb.read_sequences("genome.fa", targets="peaks.bed", length=80)
    (offer,) = asked.value.offers
    check_windows(wb.read_sequences("genome.fa", length=80, **offer.arguments), folder / "peaks.bed")


@pytest.mark.parametrize("case", ["meme-indented", "meme-no-width", "meme-motif-without-matrix"])
def test_motifs_are_those_of_the_tidy_file(case):
    names, matrices, warnings = read_motifs(source(CASES / case / "motifs.meme"))
    tidy = read_meme(str(CASES / case / "tidy.meme"))
    assert names == list(tidy)
    np.testing.assert_array_equal(matrices, list(tidy.values()))
    assert ["'M9 empty'" in warning for warning in warnings] == [True] * case.endswith("matrix")
