"""Delimited text and rows of cells, as every reader gets them."""

import csv
import gzip
import io
import random
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import workbench as wb
from workbench.io.missing import missing_in
from workbench.io.questions import Question
from workbench.io.sources import describe
from workbench.io.worker import decoding, lines, numbers, totals
from workbench.io.worker.row_table import RowTable
from workbench.io.worker.tables import Expected, open_table

KNOWN_NAMES = {"source", "target", "weight", "id", "name", "word", "drug", "disease", "node1", "node2", "cell"}
PEOPLE = [f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di", "Ed") for last in ("Lee", "Kim", "Roe")]


def written(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def pairs(names, count):
    rng = random.Random(0)
    return [rng.sample(names, 2) for _ in range(count)]


def rows_of(table):
    blocks = [[column.to_pylist() for column in block.columns] for block in table.blocks(range(table.width))]
    return [list(row) for columns in blocks for row in zip(*columns, strict=True)]


@pytest.fixture(scope="module")
def source_of(tmp_path_factory):
    def source_of(content, **options):
        path = tmp_path_factory.mktemp("text") / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return describe(path, "file", options)

    return source_of


@pytest.fixture(scope="module")
def table_of(source_of, tmp_path_factory):
    def table_of(content, options=None, **expected):
        expected.setdefault("is_column_name", KNOWN_NAMES.__contains__)
        return open_table(source_of(content, **options or {}), tmp_path_factory.getbasetemp(), Expected(**expected))

    return table_of


WESTERN = "Müller,Jörg\nRené,Zoë\nSøren,José\nO’Brien,São Tomé\n5 m²,Straße\nÞór,Françoise\nForlì,¿Qué?\n"  # noqa: RUF001


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_western_and_wide_text_is_read_and_its_encoding_named(table_of, encoding, newline):
    table = table_of(WESTERN.replace("\n", newline).encode(encoding))
    assert rows_of(table) == [line.split(",") for line in WESTERN.splitlines()]
    assert f"in {encoding}," in table.reading


def test_the_first_accent_may_come_late(table_of, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 64)
    for shift in range(8):
        table = table_of(("a" * (1 + shift) + ",b\r\n" + "a,b\r\n" * 50 + "café,b\r\n").encode("cp1252"))
        assert rows_of(table)[50:] == [["a", "b"], ["café", "b"]]
        assert "cp1252" in table.reading


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Dvořák", "Plzeň"]),
        ("cp1250", ["Mělník", "Brno"]),
        ("cp1250", ["Wrocław", "Kraków"]),
        ("cp1251", ["Москва", "Казань"]),
        ("shift_jis", ["東京", "名古屋"]),
        ("gbk", ["北京", "上海"]),
        ("mac_roman", ["Müller", "Jörg"]),
    ],
)
def test_another_encoding_is_a_question_whose_offers_work(table_of, encoding, names):
    content = written([["a", "b"], names]).encode(encoding)
    with pytest.raises(Question, match="line 2 is not UTF-8") as asked:
        table_of(content)
    assert names in [rows_of(table_of(content, offer.arguments, header=False))[1] for offer in asked.value.offers]


@pytest.mark.parametrize("block", [64, 2**20])
def test_a_stray_byte_in_utf8_is_named_by_its_line(table_of, block, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    with pytest.raises(wb.InputError, match="line 41 is not UTF-8"):
        rows_of(table_of("Zoë,b\n".encode() * 40 + b"caf\xe9,b\n"))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('5" disk\t"Weird Al" Yankovic\n"a"\tb\n', [['5" disk', '"Weird Al" Yankovic'], ["a", "b"]]),
        ('"Weird\tr\tb\nc\tr\t5"\n', [['"Weird', "r", "b"], ["c", "r", '5"']]),
        ('"a,b" , " c "\n d ,e\n', [["a,b", " c "], ["d", "e"]]),
        ('1,"Hello\nworld, again"\n2,b\n', [["1", "Hello\nworld, again"], ["2", "b"]]),
        ('a,"open\nb,c\n', [["a", '"open'], ["b", "c"]]),
        ('"New York"  b\nc\t d \n', [["New York", "b"], ["c", "d"]]),
        ("sep=;\na,b;c\n", [["a,b", "c"]]),
        ('1::"a::b"::2\n2::Up (2009)::3\n', [["1", "a::b", "2"], ["2", "Up (2009)", "3"]]),
        ("Gene::7 Gene::8\nGene::8 Gene::9\n", [["Gene::7", "Gene::8"], ["Gene::8", "Gene::9"]]),
        ("a 0,5\nb 1,25\n", [["a", "0,5"], ["b", "1,25"]]),
        ("a\nNew York\nb\n", [["a"], ["New York"], ["b"]]),
        ("# note\n\na,b\n,\n% note\n\ufeffb,c\n\x1a", [["a", "b"], ["b", "c"]]),
        ("My graph,\n,\nsource,target\na,b\nsource,target\nb,c\n", [["a", "b"], ["b", "c"]]),
        ("Report, 2020\nsource,target\na,b\nb,c\n", [["a", "b"], ["b", "c"]]),
        ("Edge list\n1 2 0.5\n2 3 0.7\n", [["1", "2", "0.5"], ["2", "3", "0.7"]]),
        ("n1,\nn2,red\nn3,blue\n", [["n1", ""], ["n2", "red"], ["n3", "blue"]]),
        ("#python,a\nb,#python\n", [["#python", "a"], ["b", "#python"]]),
    ],
)
def test_rows_come_back_as_they_were_meant(table_of, text, rows):
    assert rows_of(table_of(text)) == rows


names = st.text('ab ,;"\n#é\t', max_size=5).map(lambda text: f"x{text}y")


@given(
    st.lists(st.lists(names, min_size=3, max_size=3), max_size=12), st.sampled_from(",;\t"), st.sampled_from([9, 2**20])
)
def test_whatever_a_csv_writer_writes_reads_back(table_of, rows, delimiter, block):
    rows = [["a", "r", "b"]] * 30 + rows
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block)
        assert rows_of(table_of(written(rows, delimiter=delimiter), {"delimiter": delimiter})) == rows


@given(st.lists(st.text('ab ,"\t\xa0', max_size=8), min_size=1, max_size=3), st.sampled_from(", \t"))
def test_a_comment_among_the_rows_does_not_change_how_they_are_split(table_of, last_lines, delimiter):
    def outcome(ending):
        text = "\n".join([f"a{delimiter}b"] * 9 + last_lines) + ending
        try:
            return rows_of(table_of(text, delimiter=delimiter, header=False))
        except wb.InputError as error:
            return str(error)

    assert outcome("\n") == outcome("\n# which sends the block to the other parser\n")


@pytest.mark.parametrize("block", [16, 2**20])
def test_a_fault_below_fields_of_several_lines_has_its_own_line(table_of, block, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    with pytest.raises(wb.InputError, match="file, line 45: found 3 fields where other rows have 2"):
        rows_of(table_of("# note\n" + "a,b\n" * 3 + 'a,"one\n\ntwo, three\nfour"\n' * 10 + "a,b,c\n"))


def test_the_delimiter_is_found_among_fields_of_many_lines(table_of):
    rows = [[f"w{n}", "[" + "0.5 0.25\n" * 130 + "]"] for n in range(20)]
    assert rows_of(table_of(written(rows))) == rows


@pytest.mark.parametrize(
    ("text", "width"),
    [("Sample 1\nSample 2\n", 1), ("CD4|a\nCD8|b\n", 1), ("a,b\nc\nd,e\n", 1), ('"1" "a"\n"2" "b"\n', 2), ("a,b\n", 2)],
)
def test_names_in_a_list_may_hold_a_delimiter(table_of, text, width):
    assert table_of(text, may_be_one_column=True).width == width


def test_a_wrong_delimiter_is_a_question(table_of):
    with pytest.raises(Question, match="separated by tabs") as asked:
        table_of("a\tb\nb\tc\n", {"delimiter": ","})
    assert [offer.arguments for offer in asked.value.offers] == [{"delimiter": "\t"}]


def test_a_line_that_may_be_a_comment_or_a_row_is_a_question(table_of):
    text = "a,b\n#python,b\nc,d\n"
    with pytest.raises(Question, match="line 2 may be a comment") as asked:
        rows_of(table_of(text, has_comment_argument=True))
    assert [len(rows_of(table_of(text, offer.arguments))) for offer in asked.value.offers] == [3, 2]
    with pytest.raises(wb.InputError, match="put the name in double quotes"):
        rows_of(table_of(text))
    assert len(rows_of(table_of(text.replace("#python", '"#python"')))) == 3
    assert len(rows_of(table_of(text, is_value="#python".__eq__))) == 3


FRACTIONS = pd.DataFrame(np.random.default_rng(0).random((5, 3)))
HEADERS = {
    "source,target\na,b\n": ["source", "target"],
    "source,target\ntarget,arrow\n": ["source", "target"],
    "u,v\n1,2\n2,3\n": ["u", "v"],
    "who,when\nann,2020-01-02\nbob,2020-01-03\n": ["who", "when"],
    "word,a,b\nword,1,2\na,3,4\n": ["word", "a", "b"],
    "# source target\n1 2\n2 3\n": ["source", "target"],
    "#source\ttarget\na\tb\n": ["source", "target"],
    "# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n": ["FromNodeId", "ToNodeId"],
    "source,target\n1,2,\n2,3,\n": ["source", "target", ""],
    '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n': ["", "from", "to"],
    "c1\tc2\ng1\t1\t2\ng2\t0\t3\n": ["", "c1", "c2"],
    '"x"\n"1" "ACTB"\n"2" "CD4"\n': ["", "x"],
    "60,67,74\nAC,0,3,1\nGT,0,0,1\n": ["", "60", "67", "74"],
    ",0\n0,ACTB\n1,CD4\n": ["", "0"],
    "0\nACTB\nCD4\n": ["0"],
    "0,1\na,b\nb,c\n": ["0", "1"],
    FRACTIONS.to_csv(): ["", "0", "1", "2"],
    FRACTIONS.to_csv(index=False): ["0", "1", "2"],
    FRACTIONS.to_csv(index_label="word"): ["word", "0", "1", "2"],
    "land,2019,2020,2021,2022\nPeru,1.5,2,3,4\n": ["land", "2019", "2020", "2021", "2022"],
    "cell,60,67\nAC,1,0\nGT,0,0\n": ["cell", "60", "67"],
    "to,a,b\na,0,1\nb,1,0\n": ["to", "a", "b"],
    "tag\nAACGTGA-1\nTTGCAAC-1\nGGTACCA-1\n": ["tag"],
    "cell,0.5,1.5\nAC,1,0\nGT,0,0\n": ["cell", "0.5", "1.5"],
    "a,b\n": None,
    "ACTB,5,9,2\nCD4,0,1,1\nMYC,0,0,3\nTP53,1,0,0\n": None,
    written([name, name] for name in ["Al", *PEOPLE]): None,
    "a,b\nc,d\n": None,
    "0,1\n1,2\n": None,
    "0 1 2\n1 2 0.5\n": None,
    "node1,node2\nnode2,node3\n": None,
    "drug,treats,disease\naspirin,treats,pain\n": None,
    "name,0.1,0.2\nthe,0.3,0.4\n": None,
    "a,b,NA\nc,d,2\n": None,
    "g1,1,2,3,4\ng2,0,0,1,0\n": None,
    "# made by Ann, today\n1,2\n2,3\n": None,
    "AACGTGA-1\nTTGCAAC-1\nGGTACCA-1\n": None,
    "\n".join(PEOPLE): None,
    written(pairs(PEOPLE, 60)): None,
    written(pairwise(PEOPLE)): None,
    written([f"n{2 * n}", f"n{2 * n + 1}"] for n in range(40)): None,
}


@pytest.mark.parametrize("text", HEADERS, ids=lambda text: text[:30])
def test_a_header_is_told_from_a_first_row_of_data(table_of, text):
    assert table_of(text).header == HEADERS[text]


def test_known_values_tell_a_header_from_data(table_of):
    is_value = {"cell", "ann", "bob"}.__contains__
    assert table_of("person,team\nann,red\nbob,blue\n", is_value=is_value).header == ["person", "team"]
    assert table_of("cell,ann\nbob,9\ncell,4\nann,3\n", is_value=is_value).header == ["cell", "ann"]
    assert table_of("cell,team\nann,red\ncell,blue\n", is_value=is_value).header == ["cell", "team"]
    with pytest.raises(Question, match="may be a header"):
        table_of("zed\nann\nbob\n", is_value=is_value)
    assert table_of("cell,3\nann,4\n", is_value=is_value).header is None
    assert table_of("cell,green\nann,red\nbob,blue\n", is_value=is_value).header is None


@pytest.mark.parametrize(
    "body",
    [
        pairs(PEOPLE, 60),
        pairs(["Ann", "Bo", "Cy", "Di", "Ed"], 6),
        [[f"{first}@x.org", f"{first}@y.org"] for first in "abcdefghijkl"],
    ],
)
def test_a_first_row_unlike_the_others_is_a_question(table_of, body):
    text = written([["Mentor", "Mentee"], *body])
    with pytest.raises(Question, match="line 1 may be a header") as asked:
        table_of(text)
    assert [rows_of(table_of(text, offer.arguments))[-len(body) - 1 :] == body for offer in asked.value.offers] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    "text",
    [
        "zed,green\nann,red\nbob,blue\n",
        "zed,person\n" + "ann,robot\nbob,robot\n" * 9,
        "zed,\nann,red\nbob,blue\n",
        "root,Animal\nn1,Dog\nn2,Cat\nn3,Eel\n",
        "root\nn1\nn2\nn3\n",
        "mentor,mentee\ncy,di\n",
        "mentor,mentee\ncy,di\ndi,ed\ned,cy\n",
    ],
)
def test_words_that_may_be_column_names_or_a_row_are_a_question(table_of, text):
    is_value = {"ann", "bob"}.__contains__
    with pytest.raises(Question, match="line 1 may be a header") as asked:
        table_of(text, is_value=is_value)
    rows = [line.split(",") for line in text.splitlines()]
    readings = [rows_of(table_of(text, offer.arguments, is_value=is_value)) for offer in asked.value.offers]
    assert readings == [rows[1:], rows]


def test_words_above_pairs_that_never_recur_are_a_question(table_of):
    names = ["".join(letters).title() for letters in zip("bcdfghjklmnp", "aeiou" * 3, "rstv" * 3, strict=False)]
    with pytest.raises(Question, match="line 1 may be a header"):
        table_of("Country,Capital\n" + "".join(f"{name},{name}ville\n" for name in names))


def test_any_words_above_known_names_and_a_few_labels_are_a_header(table_of):
    names = [f"{letter}ob" for letter in "bcdfghjklmnp"]
    rows = "".join(f"{name},{('reds', 'blues')[number % 2]}\n" for number, name in enumerate(names))
    assert table_of("player,team\n" + rows, is_value=set(names).__contains__).header == ["player", "team"]
    assert not table_of("zed,reds\n" + rows, is_value=set(names).__contains__).header


def test_a_key_that_is_given_by_its_name_shows_the_header(table_of):
    assert table_of("mentor,mentee\ncy,di\n", {"key": "mentee"}).header == ["mentor", "mentee"]


def test_numbers_beside_an_unknown_word_above_ids_are_a_question(table_of):
    with pytest.raises(Question, match="line 1 may be a header"):
        table_of("Zelle,60,67,74\nc1,0,3,1\nc2,0,0,1\nc3,2,0,0\n")


@pytest.mark.parametrize("top", ["Pair,,Strength\nsource,target,weight\n", "source,target,weight\nwho,whom,kg\n"])
@pytest.mark.parametrize("ends", ["{0},{1}", "n{0},n{1}"])
def test_a_header_of_two_rows_is_refused_or_read_rightly(table_of, top, ends):
    text = top + "".join(f"{ends.format(n, n + 1)},0.5\n" for n in range(5))
    if top.startswith("Pair"):
        assert table_of(text).header == ["source", "target", "weight"]
    else:
        with pytest.raises(wb.InputError, match=r"line 2: .* is a second row of column names"):
            table_of(text)


def test_pandas_own_names_are_no_column_names(table_of):
    table = table_of(FRACTIONS.to_csv())
    assert (table.column_names, table.has_index, table.has_row_numbers) == ([""] * 4, True, True)
    assert not table_of(FRACTIONS.set_axis(list("abcde")).to_csv()).has_row_numbers


def test_a_format_may_have_other_comments_and_ragged_rows(table_of):
    text = "track name=x\nchr1\t1\t5\nchr1\t7\t9\tpeak\ntrack name=y\nchr2\t1\t5\n"
    rows = rows_of(table_of(text, skip_prefixes=("track ",), ragged=True))
    assert rows == [["chr1", "1", "5"], ["chr1", "7", "9"], ["chr2", "1", "5"]]


def test_rows_of_cells_are_treated_as_text_is(source_of):
    rows = [
        (1, ["A title"]),
        (3, ["who", "age", "note"]),
        (4, [" ann ", "3"]),
        (5, ["who", "age", "note"]),
        (9, ["b", "4"]),
    ]
    table = RowTable(source_of(""), rows, Expected(), "sheet 'x'")
    assert (table.header, rows_of(table)) == (["who", "age", "note"], [["ann", "3", ""], ["b", "4", ""]])
    assert table.notes() == ["passed over the title 'A title'", "passed over 1 repeat of the header"]


def test_a_block_becomes_a_matrix_and_a_bad_number_is_named_by_its_line(table_of):
    def matrix_of(text):
        table = table_of(text)
        (block,) = table.blocks([1, 2])
        return numbers.as_matrix(table, block.columns, block.places, "the value").tolist()

    assert matrix_of("a;0,5;1\nb;2;1,250\n") == [[0.5, 1], [2, 1.25]]
    with pytest.raises(wb.InputError, match="line 2: the value 'x' is not a plain number"):
        matrix_of("a,1,2\nb,3,x\n")


def test_whole_floats_and_missing_values():
    assert numbers.without_point_zero(pa.array(["7.0", "7.05", "v7.0"])).to_pylist() == ["7", "7.05", "v7.0"]
    assert missing_in(pa.array(["NA", "", "#N/A", "Nancy"])).to_pylist() == [True, True, True, False]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_total_needs_both_its_name_and_its_sums(form):
    matrix = form([[1.0, 2], [3, 4], [4, 6]])
    assert totals.find_total(["a", "b", "Grand Total"], matrix) == 2
    assert totals.find_total(["All", "b", "a"], matrix[[2, 1, 0]]) == 0
    assert totals.find_total(["a", "b", "c"], matrix) is None
    assert totals.find_total(["all", "b", "c"], matrix) is None


def test_lines_are_read_as_they_are_asked_for(source_of, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2**14)
    found = lines.read_lines(source_of('% note\n\n 1 "New York" \n' + "2 b\n" * 50_000), ("%",))
    first = next(found)
    assert (first.number, first.fields()) == (3, ["1", "New York"])
    assert found.share_read() < 0.5
    assert (sum(1 for _ in found), found.share_read()) == (50_000, 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_library_gets_decoded_text_and_keeps_its_own_errors(source_of, encoding):
    source = source_of(gzip.compress("café\r\nb\r\n".encode(encoding)))
    with lines.open_text(source) as file:
        assert file.read() == "café\nb\n"
    with pytest.raises(KeyError), lines.open_text(source):
        raise KeyError
    with pytest.raises(wb.InputError, match="cut short"), lines.open_text(source_of(gzip.compress(b"a" * 99)[:-9])):
        pass
