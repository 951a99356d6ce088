"""Edge lists as people save them. Most cases call the worker's reader directly, which is quick."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import networkx
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from support import clustered_edges, data
from workbench.graphs.worker.name_table import NameTable
from workbench.graphs.worker.readers.edge_lists import EdgeListReader
from workbench.io import sources
from workbench.io.worker import decoding

ODD = [
    "NA",
    "nan",
    "null",
    "007",
    "7",
    "New York",
    "C#",
    '5" disk',
    "東京",
    "a,b",
    "1e3",
    "True",
    "'",
    '"Weird Al" Yankovic',
]
ROWS = [(name, ("near", "far")[i % 2], ODD[(i + 1) % len(ODD)]) for i, name in enumerate(ODD)]
TSV = "".join("\t".join(row) + "\n" for row in ROWS)


def written(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, columns=None, **text):
        path = tmp_path_factory.mktemp("list") / "edges"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = {"columns": columns, "types": None, "format": None, "shares": {}, "time": None}
        reader = EdgeListReader(options, {"train": [sources.describe(path, "edges", text)]}, path.parent)
        reader.read("train", lambda *_: None)
        spill, names, relations = (
            reader.spills["train"],
            reader.entities.names.to_pylist(),
            list(reader.schema.relations),
        )
        rows = [row for block in spill.blocks() for row in zip(*block, strict=True)]
        return [(names[h], relations[r], names[t], *[float(w)] * reader.weighted) for h, r, t, w in rows]

    return read


FORMS = {
    "tabs": TSV,
    "no last newline": TSV[:-1],
    "crlf and bom": "\ufeff" + TSV.replace("\n", "\r\n"),
    "cr": TSV.replace("\n", "\r"),
    "utf-16": TSV.encode("utf-16"),
    "utf-16 with no bom": TSV.encode("utf-16-le"),
    "commas": written(ROWS),
    "semicolons": "sep=;\n" + written(ROWS, delimiter=";"),
    "spaces": written(ROWS, delimiter=" "),
    "all quoted": written([("Source", "Type", "Target"), *ROWS], quoting=csv.QUOTE_ALL),
    "title": "My graph,,\n,,\n" + written([("head", "relation", "tail"), *ROWS]) + ",,\n",
    "comments and blanks": f"# made by hand\n% and more\n\n{TSV}\n# the end\n",
    "padded": TSV.replace("\t", " \t ").replace("\n", "\t\n"),
    "other order": written([("tail", "notes", "head", "relation"), *((t, "", h, r) for h, r, t in ROWS)]),
    "pandas index": pd.DataFrame(ROWS).to_csv(),
    "gzip": gzip.compress(TSV.encode(), mtime=0),
    "bz2": bz2.compress(TSV.encode()),
    "xz": lzma.compress(TSV.encode()),
    "zip": zipped(edges=TSV),
    "xlsx": workbook([["A title"], [], ["from", "relation", "to"], *ROWS]),
    "parquet": pd.DataFrame(ROWS, columns=["subject", "predicate", "object"]).to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_names_come_back_unchanged(read, form):
    assert read(FORMS[form]) == ROWS


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        ("1 2\n2   3\n", {}, ("1", "edge", "2")),
        ("a\tb\t0.5\nb\tc\t2\n", {}, ("a", "edge", "b", 0.5)),
        ("a;b;0,5\nb;c;2,25\n", {}, ("a", "edge", "b", 0.5)),
        ("a,r,b,2\nb,r,c,3\n", {}, ("a", "r", "b", 2)),
        ("ann\tage\t30\nbob\tage\t40\n", {}, ("ann", "age", "30")),
        ("u,v\n1,2\n2,3\n", {}, ("1", "edge", "2")),
        ("node1,node2\nnode2,node3\n", {}, ("node1", "edge", "node2")),
        ("# source target weight\n1 2 3\n2 3 4\n", {}, ("1", "edge", "2", 3)),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n2 3\n", {}, ("1", "edge", "2")),
        ("#python\ttags\tx\ny\ttags\tx\n", {"comment": ""}, ("#python", "tags", "x")),
        ("#python\ttags\tx\ny\ttags\tx\n", {"comment": "#"}, ("y", "tags", "x")),
        ('"two\nlines",r,b\nb,r,c\nc,r,d\n', {}, ("two\nlines", "r", "b")),
        ('"Heroes"\tby\tb\n', {"quotes": False}, ('"Heroes"', "by", "b")),
        ("café\tb\n".encode("cp1252"), {}, ("café", "edge", "b")),
        ("Москва\tb\n".encode("cp1251"), {"encoding": "cp1251"}, ("Москва", "edge", "b")),
        ("1 2 3\n", {"columns": ["tail", None, "head"]}, ("3", "edge", "1")),
        ("x,y\na,b\n", {"columns": {"head": "y", "tail": "x"}}, ("b", "edge", "a")),
    ],
)
def test_columns_and_headers_are_recognised(read, text, options, first):
    assert read(text, **options)[0] == first


FAULTS = {
    "edges, line 15: found 2 fields": TSV + "a\tb\n" + TSV,
    "line 1: found 2 fields": "a\tb\n" + TSV,
    "line 15: the relation is empty": TSV + "a\t\tb\n",
    "line 3: the weight 'heavy'": "head,tail,weight\na,b,1\nb,c,heavy\n",
    "line 2: the weight '1,234' may be": "head\ttail\tweight\na\tb\t1,234\n",
    "line 2: the weight '-1' is negative": "head,tail,weight\na,b,-1\n",
    "3 columns, and their roles are not clear.*columns=": "1 2 3\n2 3 1\n3 1 1\n",
    "(?s)columns=.*column 3 the kind of link": "".join(f"{h}\t{t}\t{r}\n" for h, r, t in ROWS),
    "semicolons and at commas.*delimiter=": "a;b,c\nd;e,f\n",
    "one column": "a\nb\n",
    "holds no edges": "head,tail\n",
    "edges holds no edges": "",
    "line 1 is not UTF-8.*encoding=": "Москва\tb\n".encode("cp1251"),
    "cut short": gzip.compress(TSV.encode())[:-20],
    "must hold one file": zipped(a=TSV, b=TSV),
    "line 2 is longer than": "a,b\n" + "x" * 2**21,
    "more than 200 times": gzip.compress(b"a,b\n" * 2**24),
    "zero byte": bytes(range(256)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_place_and_remedy(read, message):
    with pytest.raises(wb.InputError, match=message):
        read(FAULTS[message])


names = st.text('ab ,;"\n#é\t', min_size=1, max_size=5).map(lambda text: f"x{text}y")


@given(
    st.lists(st.tuples(names, names, names), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from([64, 2**20]),
)
def test_whatever_a_csv_writer_writes_reads_back(read, rows, delimiter, block):
    rows = [("a", "r", "b")] * 30 + rows
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block)
        assert read(written([("head", "relation", "tail"), *rows], delimiter=delimiter), delimiter=delimiter) == rows


def triples(graph, split="train"):
    return sorted(graph.edges(split).itertuples(index=False, name=None))


def test_objects_in_memory_are_edge_lists_too():
    assert triples(wb.read_edges(pd.DataFrame(ROWS))) == sorted(ROWS)
    matrix = scipy.sparse.csr_array(np.array([[0, 0.5], [2, 0]]))
    assert triples(wb.read_edges(matrix)) == [("0", "edge", "1", 0.5), ("1", "edge", "0", 2)]
    network = networkx.DiGraph([(1, "b", {"relation": "r"})])
    network.add_node("alone", kind="odd")
    graph = wb.read_edges(network)
    assert (triples(graph), graph.num_entities) == ([("1", "r", "b")], 3)
    with pytest.raises(wb.InputError, match="row 2: the tail is empty"):
        wb.read_edges(pd.DataFrame({"head": [1, 2], "tail": [2, None]}))


def test_an_import_is_reused_only_for_the_same_content_and_options(home, tmp_path):
    for name, text in (("a.tsv", "a\tb\na\tb\n"), ("b.tsv", "c\tc\n")):
        (tmp_path / name).write_text(text)
    graph = wb.read_edges(tmp_path / "*.tsv")
    assert "1 duplicate and 1 self-loop" in repr(graph)
    assert wb.read_edges([tmp_path / "a.tsv", tmp_path / "b.tsv"]).path == graph.path
    assert wb.read_edges(tmp_path / "*.tsv", partitions=2).path != graph.path
    (tmp_path / "b.tsv").write_text("c\td\n")
    assert wb.read_edges(tmp_path / "*.tsv").num_entities == 4
    with pytest.raises(wb.InputError, match=r"Did you mean 'a\.tsv'"):
        wb.read_edges(tmp_path / "a.tvs")
    assert not list(home.glob("graphs/.*"))


def test_a_header_of_nouns_is_no_edge(tmp_path):
    (path := tmp_path / "edges.csv").write_text(written([("drug", "effect", "illness"), *clustered_edges()]))
    assert wb.read_edges(path).num_relations == wb.read_edges(path, header=True).num_relations == 2


def test_splitting_leaves_every_entity_in_training_and_says_what_it_held_out():
    rows = [*clustered_edges(40, 300), *((f"leaf{i}", "near", "n0") for i in range(700))]
    with pytest.warns(UserWarning, match="of the .* edges asked for"):
        graph = wb.read_edges(rows, valid=0.2, test=0.2, partitions=3)
    assert sorted(row for split in graph.num_edges for row in triples(graph, split)) == sorted(rows)
    assert len({name for h, _, t in triples(graph) for name in (h, t)}) == graph.num_entities
    assert min(graph.num_edges.values()) > 50


def test_both_snap_files_read_with_no_options():
    votes = wb.read_edges(data("snap/wiki-Vote.txt"))
    assert (votes.num_entities, votes.num_edges) == (7115, {"train": 103_689})
    mail = wb.read_edges(data("snap/email-Eu-core.txt"), nodes=data("snap/email-Eu-core-department-labels.txt"))
    assert (mail.num_entities, mail.num_edges) == (1005, {"train": 25_571})
    assert "642 self-loops" in repr(mail)
    assert pd.read_parquet(mail._folder.sample_table)["label"].nunique() == 42


@pytest.mark.parametrize(
    ("nodes", "message"),
    [("id,kind\nx,1\n", "No name in the first column"), ("id,kind\na,1\na,2\n", "line 3: 'a' is also on line 2")],
)
def test_a_node_table_that_does_not_fit_is_refused(nodes, message, tmp_path):
    (tmp_path / "nodes.csv").write_text(nodes)
    with pytest.raises(wb.InputError, match=message):
        wb.read_edges([("a", "b")], nodes=tmp_path / "nodes.csv")


@pytest.mark.parametrize("form", ["ü{}", "{:0>11}", "{:\0<12}", "http://example.org/a/long/way/to/{}/and/on"])
def test_the_compiled_table_numbers_names_in_order_of_first_appearance(form):
    names = [form.format(n) * (n % 3) for n in np.random.default_rng(0).integers(150_000, size=300_000).tolist()]
    table, column, expected = NameTable(), pa.array(names), {name: n for n, name in enumerate(dict.fromkeys(names))}
    codes = np.concatenate([table.encode(column[start : start + 70_000]) for start in range(0, len(names), 70_000)])
    assert codes.tolist() == [expected[name] for name in names]
    assert table.names.to_pylist() == list(expected)


def test_a_subject_without_an_object_is_not_the_head():
    rows = [(f"s{n % 12}", ["math", "art", "music"][n // 12], 1 + n % 5) for n in range(36)]
    edges = wb.read_edges(pd.DataFrame(rows, columns=["student", "subject", "grade"])).edges()
    assert set(edges["tail"]) == {"math", "art", "music"} and "weight" in edges
