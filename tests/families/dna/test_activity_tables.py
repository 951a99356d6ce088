"""Tables of targets, and tables of sequences, as R, pandas and bedtools write them."""

import random
from pathlib import Path

import pandas as pd
import pytest
from dna_files import dna, fasta, here, lines, whole, write  # noqa: F401

import workbench as wb
from workbench.families.dna.worker.readers import activity
from workbench.io.questions import offers_in

N = range(12)
TABLE = pd.DataFrame(
    {
        "name": [f"p{n}" for n in N],
        "chrom": [f"chr{n % 3 + 1}" for n in N],
        "start": [100_000 + 731 * n for n in N],
        "end": [100_020 + 731 * n for n in N],
        "liver": [n % 2 for n in N],
        "heart": [n // 7 for n in N],
    }
)
TEXTS = [dna(20, n) for n in N]
PLACES = [f"{row.chrom}:{row.start}-{row.end}" for row in TABLE.itertuples()]
PLAIN = TABLE[["name", "liver", "heart"]]


def read(table, headers=TABLE["name"], **options):
    targets = write("t.txt", table) if isinstance(table, str) else table
    return wb.read_sequences(write("s.fa", fasta(zip(headers, TEXTS, strict=True))), targets=targets, **options)


def values(sequences):
    return whole(sequences).set_index("sequence").loc[TEXTS, sequences.targets].to_numpy().tolist()


def check(sequences):
    assert values(sequences) == TABLE[["liver", "heart"]].to_numpy().tolist()


@pytest.mark.parametrize("seed", range(24))
def test_only_targets_are_taken_whatever_stands_beside_them(seed):
    rng = random.Random(seed)
    groups = [
        TABLE[["name"]],
        TABLE[["liver", "heart"]].astype(rng.choice([int, bool, float])),
        *rng.sample(
            [
                TABLE[["chrom", "start", "end"]].replace(rng.choice(["^chr", "^$"]), "", regex=True),
                pd.DataFrame({"strand": ["+", "-"] * 6}),
                pd.DataFrame({"symbol": [f"Gene {n}" for n in N]}),
                pd.DataFrame({"seq": TEXTS}),
            ],
            rng.randint(0, 4),
        ),
    ]
    rng.shuffle(groups)
    form = {"sep": rng.choice("\t,;"), "quoting": rng.choice([0, 1, 2]), "lineterminator": rng.choice(["\n", "\r\n"])}
    has_header = seed % 3 > 0
    table = pd.concat(groups, axis=1).sample(frac=1, random_state=seed)
    text = table.to_csv(header=has_header, index=has_header and seed % 2 == 0, **form)
    sequences = read(Path(write("t.txt", text, rng.choice(["utf-8", "utf-8-sig", "utf-16"]))))
    check(sequences)
    assert sequences.targets == (["liver", "heart"] if has_header else ["target 0", "target 1"])


@pytest.mark.parametrize(
    "table",
    [
        PLAIN.to_csv(sep=" ", quoting=2, index_label=False),  # R's write.table
        TABLE.rename(columns={"chrom": "seqnames"}).assign(width=20, strand="*").to_csv(),
        TABLE.rename(columns={"start": "left", "end": "right"}).to_csv(index=False),
        TABLE.replace("chr", "", regex=True).set_axis(
            ["name", "chr_hg38", "txStart", "txEnd", "liver", "heart"], axis=1
        ),
        TABLE.to_csv(sep="\t", index=False).replace("100000", "1e+05"),
        PLAIN.replace({0: "F", 1: "T"}).to_csv(index=False),
        PLAIN.astype({"liver": bool}),
    ],
    ids=["write.table", "GRanges", "other titles", "longer titles", "1e+05", "T and F", "DataFrame"],
)
def test_a_table_from_r_has_its_two_targets(table):
    check(sequences := read(table))
    assert sequences.targets == ["liver", "heart"]


@pytest.mark.parametrize(
    ("header", "table"),
    [
        ("{name}::{place}(+)", PLAIN),
        ("{name}(-)", TABLE),
        ("{name}::{place}", PLAIN.assign(name=PLACES)),
        ("{place}", PLAIN.assign(name=[place.replace(":", "-") for place in PLACES])),
        ("{place}", TABLE.drop(columns="name").assign(start=TABLE["start"] + 1)),
        ("{place}(+)", TABLE.drop(columns="name").to_csv(sep="\t", header=False, index=False)),
        ("{name} range={place} 5'pad=0 strand=+", PLAIN),
        ("{name} dna:chromosome chromosome:GRCh38:{ensembl}:1", PLAIN),
    ],
)
def test_rows_find_their_records_and_records_their_chromosomes(header, table):
    places = zip(TABLE["name"], PLACES, strict=True)
    headers = [header.format(name=n, place=p, ensembl=p[3:].replace("-", ":")) for n, p in places]
    check(sequences := read(table, headers, split={"valid": ["2"], "test": ["chr3"]}))
    assert sequences.table("test")["sequence"].tolist() == TEXTS[2::3]


def test_the_one_title_that_r_writes_above_named_rows_is_the_targets():
    assert read(PLAIN.set_index("name")["liver"].to_csv(sep="\t", index_label=False)).targets == ["liver"]


@pytest.mark.parametrize("header", [True, False])
def test_the_count_and_the_list_of_bedtools_multiinter_are_not_targets(header):
    table = TABLE[["chrom", "start", "end"]].assign(num=[1, 1, 2] * 4, list=["1", "2", "1,2"] * 4)
    text = table.assign(a=[1, 0, 1] * 4, b=[0, 1, 1] * 4).to_csv(sep="\t", header=header, index=False)
    assert values(read(text, PLACES)) == [[1, 0], [0, 1], [1, 1]] * 4


def test_numbered_records_are_not_taken_for_chromosomes_or_row_numbers():
    check(read(TABLE.assign(name=range(1, 13))[::-1].reset_index(drop=True).to_csv(), range(1, 13)))


def test_a_column_may_give_the_split_unless_one_is_passed():
    table = PLAIN.assign(set=["train", "val", "test"] * 4)
    assert read(table).table("valid")["sequence"].tolist() == TEXTS[1::3]
    assert read(table, split={"test": 0.5}).num_sequences == {"train": 6, "test": 6}


def test_a_first_row_without_a_sequence_is_not_a_header():
    with pytest.warns(UserWarning, match="Left out 1 row"):
        sequences = read("p99\t1\tNA\n" + lines(PLAIN.to_numpy()))
    assert sequences.targets == ["target 0", "target 1"]


def test_targets_whose_titles_recall_other_columns_are_kept():
    table = TABLE[["name"]].assign(x=range(50, 62), chrom=TABLE["liver"], start=TABLE["heart"], end=TABLE["liver"])
    assert read(table).targets == ["x", "chrom", "start", "end"]


def test_classes_that_differ_only_in_spelling_give_a_warning():
    with pytest.warns(UserWarning, match="the classes 'Liver' and 'liver'"):
        read(TABLE[["name"]].assign(tissue=["liver", "heart", "Liver"] * 4))


def test_a_cell_may_list_several_classes():
    sequences = read(TABLE[["name"]].assign(tissue=["liver", "heart", "liver, heart"] * 4))
    assert (sequences.targets, values(sequences)) == (["heart", "liver"], [[0, 1], [1, 0], [1, 1]] * 4)


@pytest.mark.parametrize(
    ("column", "cells", "warning", "targets", "mended"),
    [
        ("length", list(range(20, 32)), "'length', which will be predicted", 3, {"amount": range(20, 32)}),
        ("label", [1, 2, 3] * 4, "'label', which will be predicted as amounts", 3, {"amount": [1, 2, 3] * 4}),
        ("kind", ["a", "b"] * 6, "'kind', which was left out", 2, {"a": [1, 0] * 6}),
    ],
)
def test_a_doubtful_column_gives_a_warning_until_its_remedy_is_followed(column, cells, warning, targets, mended):
    with pytest.warns(UserWarning, match=warning):
        assert len(read(PLAIN.assign(**{column: cells})).targets) == targets
    assert read(PLAIN.assign(**mended)).targets == ["liver", "heart", *mended]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (PLAIN.to_csv(index=False).replace("p3,1", "p3,NA"), {}, "line 5: the value 'NA'.*remove the row and its seq"),
        ("Key,Values,\n" + PLAIN.to_csv(index=False), {}, "second row of titles, 'name liver heart'"),
        (PLAIN.set_index("name").T.to_csv(), {}, "Transpose it"),
        (PLAIN.melt("name").to_csv(index=False), {}, "earlier row with other values. Give it one row"),
        (TABLE[["name"]].assign(a=["x", "y"] * 6, b=["u", "v", "w"] * 4), {}, "classes under 'a' and 'b'"),
        (TABLE[["name"]].assign(label=["x", "y", "NA"] * 4), {}, "row 3: the class 'NA' is missing"),
        (TABLE[["name"]].assign(label=list("abcd") * 3), {}, "4 classes under 'label', and the limit is 3"),
        (TABLE[["name", "chrom", "start", "end"]], {}, "nothing to predict"),
        (PLAIN, {"split": {"test": ["chr1"]}}, "do not say where a sequence lies"),
        (TABLE, {"split": {"test": ["chr9"]}}, "no sequence lies on it"),
        (TABLE, {"split": {"valid": ["1"], "test": ["chr1"]}}, "twice"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_named(table, options, message, monkeypatch):
    monkeypatch.setattr(activity, "MOST_CLASSES", 3)
    with pytest.raises(wb.InputError, match=message):
        read(table, **options)


def test_an_offered_encoding_reaches_the_fasta_the_targets_and_the_split():
    names = [f"Plzeň{n}" for n in N]
    write("s.fa", fasta(zip(names, TEXTS, strict=True)), "cp1250")
    write("t.csv", PLAIN.assign(name=names).rename(columns={"heart": "měď"}).to_csv(index=False), "cp1250")
    write("split.tsv", lines(zip(names, ["train", "test"] * 6, strict=True)), "cp1250")
    with pytest.warns(UserWarning, match="is not UTF-8") as caught:
        wb.read_sequences("s.fa", targets="t.csv", split="split.tsv")
    messages = [str(warning.message) for warning in caught if warning.category is UserWarning]
    assert [message.split()[0] for message in messages] == ["s.fa", "t.csv", "split.tsv"]
    offer = next(offer for offer in offers_in(str(caught.pop(UserWarning).message)) if "Plzeň" in offer.meaning)
    sequences = wb.read_sequences("s.fa", targets="t.csv", split="split.tsv", **offer.arguments)
    assert (sequences.targets, list(sequences.table().index)) == (["liver", "měď"], names[1::2])


@pytest.mark.parametrize(
    "columns", [["seq", "liver", "heart"], ["name", "chrom", "start", "end", "liver", "heart", "seq"]]
)
@pytest.mark.parametrize("form", [{}, {"header": False, "index": False, "sep": "\t"}, None])
def test_a_table_may_hold_the_sequences(columns, form):
    table = TABLE.assign(seq=TEXTS)[columns]
    check(sequences := wb.read_sequences(table if form is None else write("s.csv", table.to_csv(**form))))
    assert set(whole(sequences).index) == (set(TABLE["name"]) if "name" in columns else {str(n + 1) for n in N})


def test_sequences_in_a_table_may_have_their_targets_elsewhere_or_none():
    check(wb.read_sequences(write("s.tab", lines(zip(TABLE["name"], TEXTS, strict=True))), targets=PLAIN))
    assert wb.read_sequences(write("s.txt", "\n".join(TEXTS))).table()["sequence"].tolist() == TEXTS


def test_of_two_columns_of_dna_the_title_chooses():
    table = pd.DataFrame({"ref": TEXTS[::-1], "alt": TEXTS})
    with pytest.raises(wb.InputError, match=r"DNA under 'ref' and 'alt'. Give the title .sequence"):
        wb.read_sequences(table)
    assert wb.read_sequences(table.rename(columns={"alt": "sequence"})).table()["sequence"].tolist() == TEXTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@r1\nACGT\n+\nIIII\n", "FASTQ"),
        ("LOCUS       X 4 bp\n", "GenBank"),
        ("C'A\x1a\0\0", "twoBitToFa"),
        ("", "no seq"),
    ],
)
def test_other_formats_of_sequences_are_named(text, message):
    with pytest.raises(wb.InputError, match=message):
        wb.read_sequences(write("s", text))


@pytest.mark.parametrize("title", ["X", "Unnamed: 0"])
def test_row_numbers_that_were_read_back_do_not_name_numbered_sequences(title):
    names = [str(12 - n) for n in N]
    table = PLAIN.assign(name=names).set_axis(range(1, 13)).rename_axis(title)
    assert values(read(table.to_csv(), names)) == PLAIN[["liver", "heart"]].to_numpy().tolist()


def test_regions_match_as_r_respells_them():
    table = PLAIN.assign(name=[place.replace(":", ".").replace("-", ".") for place in PLACES])
    assert values(read(table, PLACES)) == PLAIN[["liver", "heart"]].to_numpy().tolist()


def test_the_width_that_bedtools_adds_is_no_target():
    table = TABLE[["chrom", "start", "end"]].assign(reads=list(N), width=20)
    assert values(read(table.to_csv(sep="\t", header=False, index=False), PLACES)) == [[n] for n in N]


def test_a_target_that_is_mostly_points_is_not_taken_for_text():
    with pytest.raises(wb.InputError, match=r"the value '\.' is not a plain number"):
        read(PLAIN.assign(heart=["0.5", ".", "."] * 4))


def test_the_lines_that_grep_puts_between_records_are_no_bases():
    text = "--\n".join(fasta([record]) for record in zip(TABLE["name"], TEXTS, strict=True))
    assert sorted(whole(wb.read_sequences(write("s.fa", text)))["sequence"]) == sorted(TEXTS)
