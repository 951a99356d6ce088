"""Tables of targets, and tables of sequences, as R, pandas and bedtools write them."""

import random
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from dna_files import dna, fasta, here, lines, whole, write  # noqa: F401

import workbench as wb
from workbench.families.dna.worker.readers import activity
from workbench.io.questions import Question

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
        TABLE.assign(chrom=[1.0, 2.0, 3.0] * 4).to_csv(index=False),
    ],
    ids=["write.table", "GRanges", "other titles", "longer titles", "1e+05", "T and F", "DataFrame", "7.0"],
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


def test_a_cell_may_list_several_classes():
    sequences = read(TABLE[["name"]].assign(tissue=["liver", "heart", "liver, heart"] * 4))
    assert (sequences.targets, values(sequences)) == (["heart", "liver"], [[0, 1], [1, 0], [1, 1]] * 4)


BOTH = ["liver", "heart"]
CLASSES = ["label 0", "label 1", "label 2"]


@pytest.mark.parametrize(
    ("table", "readings"),
    [
        (PLAIN.assign(length=range(20, 32)), [BOTH, [*BOTH, "length"]]),
        (PLAIN.assign(fold=[0, 1, 2] * 4), [BOTH, [*BOTH, "fold"]]),
        (PLAIN.assign(gc_content=[0.4, 0.5] * 6), [BOTH, [*BOTH, "gc_content"]]),
        (PLAIN.assign(K562_lfcSE=[0.1, 0.2] * 6), [BOTH, [*BOTH, "K562_lfcSE"]]),
        (PLAIN.assign(cv_fold=[0, 1] * 6, tile_id=[5, 9, 7] * 4), [BOTH, [*BOTH, "cv_fold", "tile_id"]]),
        (PLAIN.assign(kind=["a", "b"] * 6), [BOTH, ["a", "b"], [*BOTH, "a", "b"]]),
        (PLAIN.assign(label=[0, 1, 2] * 4), [CLASSES, BOTH, [*BOTH, "label"], [*BOTH, *CLASSES]]),
        (TABLE[["name"]].assign(label=[0.0, 1.0, 2.0] * 4).to_csv(), [CLASSES, ["label"]]),
        (TABLE[["name"]].assign(y=[-1, 1] * 6), [["y -1", "y 1"], ["y"]]),
        (lines(zip(TABLE["name"], [1, 2, 3] * 4, strict=True)), [["class 1", "class 2", "class 3"], ["target 0"]]),
        (TABLE[["name"]].assign(a=["x", "y"] * 6, b=["u", "v", "w"] * 4), [["x", "y"], ["u", "v", "w"]]),
        (TABLE[["name"]].assign(tissue=["liver", "heart", "Liver"] * 4), [["Liver", "heart", "liver"]]),
    ],
    ids=range(12),
)
def test_doubtful_columns_are_asked_about_and_each_offer_works(table, readings):
    with pytest.raises(Question) as asked:
        read(table)
    assert [read(table, **offer.arguments).targets for offer in asked.value.offers] == readings


@pytest.mark.parametrize(
    "columns", [{"fold": [0.5, 2.5] * 6}, {"liver_rep1": list(N)}, {"count": [0, 1, 2] * 4}, {"ID2": [3, 9, 40] * 4}]
)
def test_amounts_are_not_asked_about(columns):
    assert read(TABLE[["name"]].assign(**columns)).targets == list(columns)


def test_numbered_classes_are_asked_about_in_a_long_sorted_table():
    table = pd.DataFrame({"sequence": [dna(12, n) for n in range(2100)], "label": [0] * 2050 + [1] * 25 + [2] * 25})
    with pytest.raises(Question, match="classes or amounts"):
        wb.read_sequences(table)
    assert whole(wb.read_sequences(table, classes="label"))[CLASSES].sum().tolist() == [2050, 25, 25]


def test_a_chosen_column_must_exist():
    with pytest.raises(wb.InputError, match="Did you mean 'liver'"):
        read(PLAIN, columns=["livr"])


def test_the_target_of_bedtools_coverage_is_its_count():
    table = TABLE[["chrom", "start", "end"]].assign(reads=[0, 1, 2] * 4, bases=N, width=20, share=[n / 20 for n in N])
    assert values(read(table.to_csv(sep="\t", header=False, index=False), PLACES)) == [[0], [1], [2]] * 4


def test_a_table_of_targets_takes_options():
    table = PLAIN.assign(partner=PLAIN["name"].to_numpy()[::-1]).to_csv(sep="~", index=False)
    turned = read(wb.table(write("t", table), key="partner", delimiter="~"))
    assert values(turned) == PLAIN[BOTH][::-1].to_numpy().tolist()


@pytest.mark.parametrize(("k", "stride"), [(3, 1), (6, 1), (6, 2), (5, 5)])
def test_kmers_are_joined_into_their_sequence(k, stride):
    kmers = [" ".join(text[start : start + k] for start in range(0, 21 - k, stride)) for text in TEXTS]
    check(
        wb.read_sequences(write("s.tsv", lines([("sequence", *BOTH), *zip(kmers, *TABLE[BOTH].T.values, strict=True)])))
    )
    if stride < k:
        with pytest.raises(wb.InputError, match="row 12: its k-mers do not overlap"):
            wb.read_sequences(pd.DataFrame({"sequence": [*kmers[1:], f"{'A' * k} {'C' * k}"]}))


@pytest.mark.parametrize("form", ["s.xlsx", "s.parquet", "s.jsonl", "Arrow"])
def test_a_table_of_sequences_may_be_of_any_kind(form):
    table = PLAIN.assign(sequence=TEXTS)
    table.to_excel("s.xlsx", index=False)
    table.to_parquet("s.parquet")
    table.to_json("s.jsonl", orient="records", lines=True)
    check(sequences := wb.read_sequences(pa.table(table) if form == "Arrow" else form))
    assert set(whole(sequences).index) == set(TABLE["name"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (PLAIN.to_csv(index=False).replace("p3,1", "p3,NA"), {}, "line 5: the value 'NA'.*remove the row and its seq"),
        ("Key,Values,\n" + PLAIN.to_csv(index=False), {}, "'name,liver,heart' is a second row of column names"),
        (PLAIN.set_index("name").T.to_csv(), {}, "Transpose it"),
        (PLAIN.melt("name").to_csv(index=False), {}, "also on line 2, with other values"),
        (TABLE[["name"]].assign(label=["x", "y", "NA"] * 4), {}, "row 3: the class 'NA' is missing"),
        (TABLE[["name"]].assign(label=list("abcd") * 3), {}, "4 classes under 'label', and the limit is 3"),
        (TABLE[["name", "chrom", "start", "end"]], {}, "nothing to predict"),
        (PLAIN, {"split": {"test": ["chr1"]}}, "do not say where a sequence lies"),
        (TABLE, {"split": {"test": ["chr9"]}}, "no sequence lies on it"),
        (TABLE, {"split": {"valid": ["1"], "test": ["chr1"]}}, "twice"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_is_named(table, options, message, monkeypatch):
    monkeypatch.setattr(activity, "MOST_CLASSES", 3)
    with pytest.raises(wb.InputError, match=message):
        read(table, **options)


def test_the_encoding_reaches_the_fasta_the_targets_and_the_split():
    names = [f"Plzeň{n}" for n in N]
    write("s.fa", fasta(zip(names, TEXTS, strict=True)), "cp1250")
    write("t.csv", PLAIN.assign(name=names).rename(columns={"heart": "měď"}).to_csv(index=False), "cp1250")
    write("split.tsv", lines(zip(names, ["train", "test"] * 6, strict=True)), "cp1250")
    shown = repr(wb.read_sequences("s.fa", targets="t.csv", split="split.tsv"))  # these accents look Western
    assert {line.split(":")[0].strip() for line in shown.splitlines() if "cp1252" in line} == {
        "s.fa",
        "t.csv",
        "split.tsv",
    }
    sequences = wb.read_sequences("s.fa", targets="t.csv", split="split.tsv", encoding="cp1250")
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


@pytest.mark.parametrize(
    "split", [{"valid": 0.25, "test": 0.25}, TABLE[["name"]].assign(set=["train", "valid", "train", "test"] * 3)]
)
def test_sequences_without_targets_are_split_if_asked(split):
    assert read(None, split=split).num_sequences == {"train": 6, "valid": 3, "test": 3}


def test_a_column_splits_sequences_without_targets():
    table = pd.DataFrame({"sequence": TEXTS, "split": ["train", "test"] * 6})
    assert wb.read_sequences(table).table("train")["sequence"].tolist() == TEXTS[::2]


def test_signs_are_asked_about_unless_their_column_has_a_name():
    path = write("promoters.data", "".join(f"{'+-'[n // 6]},S{n},\t\t{TEXTS[n].lower()}\n" for n in N))
    with pytest.raises(Question, match="classes or strands") as asked:
        wb.read_sequences(path)
    classes, nothing = (wb.read_sequences(path, **offer.arguments) for offer in asked.value.offers)
    assert (classes.targets, values(classes), nothing.targets) == (["+", "-"], [[1, 0]] * 6 + [[0, 1]] * 6, [])
    for title, targets in {"promoter": ["+", "-"], "strand": []}.items():
        assert wb.read_sequences(pd.DataFrame({"sequence": TEXTS, title: ["+", "-"] * 6})).targets == targets


@pytest.mark.parametrize("given", [{"p0": 1}, {"p0": "enhancer"}, {"name": ["p0", "p1"], "bound": [0, 1]}, {}])
def test_a_dict_of_targets_that_has_no_peaks_is_sent_to_wb_table(given):
    with pytest.raises(wb.InputError, match=r"each target its peaks.*targets=wb\.table\(your_dict\)"):
        read(given)


def test_of_two_columns_of_dna_the_name_chooses():
    table = pd.DataFrame({"ref": TEXTS[::-1], "alt": TEXTS})
    with pytest.raises(wb.InputError, match=r"'ref', 'alt'. Give the name .sequence"):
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
