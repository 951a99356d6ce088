"""No sequence is in one split while its copy, on either strand, or a window that overlaps it is in another."""

import random
from itertools import combinations

import h5py
import numpy as np
import pandas as pd
import pytest
from dna_files import dna, fasta, here, lines, whole, write  # noqa: F401

import workbench as wb
from workbench.families.dna.worker.codes import ONE_HOT

GENOME = dna(6200, 0)


def reverse_complement(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def table_of(texts, **columns):
    names = [f"s{n}" for n in range(len(texts))]
    return pd.DataFrame({"name": names, "sequence": texts, "bound": np.arange(len(texts)) % 2, **columns})


def splits_of(sequences, names):
    return whole(sequences)["split"].reindex(names).to_numpy()


def overlaps_across(splits, starts, width):
    kept = [(split, start) for split, start in zip(splits, starts, strict=True) if isinstance(split, str)]
    return sum(a != b and abs(first - second) < width for (a, first), (b, second) in combinations(kept, 2))


@pytest.mark.parametrize("copy", [str.lower, reverse_complement])
@pytest.mark.parametrize("options", [{}, {"split": {"test": 0.1}}, {"length": 27}, {"length": 33}])
def test_copies_on_either_strand_are_in_one_split(copy, options):
    texts = [dna(30, n) for n in range(100)]
    table = table_of(texts + list(map(copy, texts)))
    sequences = wb.read_sequences(table, **options)
    splits = splits_of(sequences, table["name"])
    assert splits[:100].tolist() == splits[100:].tolist()
    assert sequences.num_sequences["test"] == 20 and sequences.num_sequences["valid"] in (18, 20)


@pytest.mark.parametrize("stride", [7, 20, 60])
def test_windows_without_coordinates_are_placed_by_their_overlaps(stride):
    rng = np.random.default_rng(stride)
    starts = rng.permutation(np.arange(0, 6000, stride))
    windows = [GENOME[start : start + 100] for start in starts]
    table = table_of([reverse_complement(text) if rng.random() < 0.5 else text for text in windows])
    sequences = wb.read_sequences(table)
    assert overlaps_across(splits_of(sequences, table["name"]), starts, 100) == 0
    assert sequences.num_sequences["train"] > 0.7 * len(starts)
    assert sequences.num_sequences["test"] >= 0.08 * len(starts)


def test_shifted_copies_of_a_region_are_in_one_split():
    table = table_of([dna(80, region)[shift : shift + 60] for region in range(60) for shift in range(0, 20, 2)])
    splits = splits_of(wb.read_sequences(table), table["name"]).reshape(60, 10)
    assert (splits == splits[:, :1]).all() and (splits == "test").sum() == 60


def test_a_given_split_loses_windows_without_coordinates_that_overlap_by_over_half():
    starts = [*range(0, 3000, 300), 20, 330, 670, 970]
    table = table_of([GENOME[start : start + 100] for start in starts], split=["train"] * 10 + ["test"] * 4)
    with pytest.warns(UserWarning, match="Left out 2 of the 4 'test' sequences"):
        sequences = wb.read_sequences(table)
    assert sorted(sequences.table("test").index) == ["s12", "s13"]


def test_shared_adapters_and_padding_are_no_overlaps():
    adapter = dna(30, 999)
    texts = [adapter + dna(40, n) + "N" * 30 for n in range(50)] + ["N" * 30 + dna(70, n) for n in range(50, 100)]
    assert wb.read_sequences(table_of(texts)).notes[-1] == "The split was drawn at random."


@pytest.mark.parametrize("told_by", ["header", "span", "position", "region"])
def test_sliding_windows_are_cut_into_stretches_that_do_not_overlap(told_by):
    starts = np.arange(0, 6000, 20)
    regions = [f"chr1:{start}-{start + 100}" for start in starts]
    columns = {
        "header": {"name": regions},
        "span": {"chrom": "chr1", "start": starts, "end": starts + 100},
        "position": {"chrom": "chr1", "pos": starts + 50},
        "region": {"locus": regions},
    }
    table = table_of([GENOME[start : start + 100] for start in starts], **columns[told_by])
    path = write("w.fa", fasta(zip(table["name"], table["sequence"], strict=True)))
    for sequences in (wb.read_sequences(table), wb.read_sequences(path, targets=table.drop(columns="sequence"))):
        assert overlaps_across(splits_of(sequences, table["name"]), starts, 100) == 0
        assert sequences.num_sequences == {"train": 232, "valid": 30, "test": 30}
        assert "Left out 8 sequences that would overlap" in repr(sequences)


def test_peaks_whose_windows_overlap_are_in_one_split():
    middles = [first + shift for first in range(100, 6000, 150) for shift in (0, 45)]
    bed = write("p.bed", lines(("chr1", middle - 5, middle + 5) for middle in middles))
    sequences = wb.read_sequences(write("g.fa", fasta([("chr1", GENOME)])), targets={"open": bed}, length=60)
    splits = splits_of(sequences, [f"chr1:{middle - 30}-{middle + 30}" for middle in middles])
    assert splits[::2].tolist() == splits[1::2].tolist()
    assert sequences.num_sequences == {"train": 64, "valid": 8, "test": 8}


@pytest.mark.parametrize("seed", range(8))
def test_random_windows_and_copies_share_no_stretch_of_bases_across_splits(seed):
    rng, records = random.Random(seed), {}
    for number in range(150):
        start = rng.randrange(rng.choice([400, 6000]))
        text = rng.choice([str, reverse_complement])(GENOME[start : start + 40])
        records[f"w{number}::chr1:{start}-{start + 40}"] = start, text
        if rng.random() < 0.2:
            records[f"copy{number}"] = start, reverse_complement(text)
    starts, texts = zip(*records.values(), strict=True)
    sequences = wb.read_sequences(table_of(texts, name=list(records)), split=rng.choice([None, {"test": 0.3}]))
    assert overlaps_across(splits_of(sequences, list(records)), starts, 40) == 0
    assert len(sequences.num_sequences) == 3 and sum(sequences.num_sequences.values()) > 0.8 * len(records)


@pytest.mark.parametrize("given_by", ["column", "table", "chromosome", "hdf5"])
def test_a_given_split_loses_the_later_of_two_copies_and_counts_it(given_by):
    texts = [dna(30, n) for n in range(9)]
    texts[7] = reverse_complement(texts[0])
    splits, table = np.repeat(["train", "valid", "test"], 3), table_of(texts)
    with h5py.File("basset.h5", "w") as file:
        for split in set(splits):
            codes = [["ACGT".index(base) for base in text] for text in table["sequence"][splits == split]]
            file[f"{split}_in"], file[f"{split}_out"] = ONE_HOT[codes].transpose(0, 2, 1)[:, :, None], np.eye(3, 1)
    source, split = {
        "column": (table.assign(split=splits), None),
        "table": (table, table[["name"]].assign(split=splits)),
        "chromosome": (table.assign(chrom=np.repeat(["chr1", "chr2", "chr3"], 3)), {"valid": "chr2", "test": "chr3"}),
        "hdf5": ("basset.h5", None),
    }[given_by]
    with pytest.warns(UserWarning, match="Left out 1 of the 3 'test' sequences"):
        sequences = wb.read_sequences(source, split=split)
    assert whole(sequences)["sequence"].tolist() == texts[:7] + texts[8:]


def test_a_given_split_that_leaks_throughout_is_refused_with_a_remedy():
    starts = range(0, 2000, 20)
    names = [f"chr1:{start}-{start + 50}" for start in starts]
    table = table_of([GENOME[start : start + 50] for start in starts], name=names, split=["train", "test"] * 50)
    with pytest.raises(wb.InputError, match=r"Every 'test' sequence.*split=\{'valid': 0.1, 'test': 0.1\}"):
        wb.read_sequences(table)
    assert wb.read_sequences(table, split={"valid": 0.1, "test": 0.1}).num_sequences["test"] == 10


def test_sequences_that_cannot_be_parted_are_refused_with_a_remedy():
    table = table_of([dna(30, 0)] * 30)
    with pytest.raises(wb.InputError, match=r'copies of each other.*split=\{"valid": 0, "test": 0\}'):
        wb.read_sequences(table)
    assert wb.read_sequences(table, split={"valid": 0, "test": 0}).num_sequences == {"train": 30}


def test_windows_that_only_touch_or_lie_on_other_chromosomes_are_all_kept():
    names = [f"chr{n % 2}:{n // 2 * 30 + 1}-{n // 2 * 30 + 30}" for n in range(12)]
    table = table_of([dna(30, n) for n in range(12)], name=names, split=["train", "valid", "test"] * 4)
    assert wb.read_sequences(table).num_sequences == {"train": 4, "valid": 4, "test": 4}


@pytest.mark.parametrize(
    "places",
    [
        {"name": ["chr1:0-30", "chr2:0-30", "somewhere"]},
        {"locus": ["chr1:0-30", "chr2:0-30", "somewhere"]},
        {"chrom": ["chr1", "chr2", None]},
    ],
)
def test_a_sequence_of_unknown_chromosome_is_not_trained_on_beside_a_held_out_chromosome(places):
    table = table_of([dna(30, n) for n in range(3)], **places)
    with pytest.warns(UserWarning, match="Left out 1 sequence whose chromosome is not known"):
        assert wb.read_sequences(table, split={"test": ["chr2"]}).num_sequences == {"train": 1, "test": 1}
