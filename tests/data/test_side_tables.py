"""A side table means the same to every reader, however it is spelled."""

import gzip
import random
import unicodedata
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import workbench as wb
from workbench.graphs.worker.named import NamedGraph
from workbench.graphs.worker.readers.features import open_features
from workbench.io.questions import Question

pytestmark = pytest.mark.usefixtures("here")

COUNT = 12
WORDS = [f"Zoë{number}" for number in range(COUNT)]
NUMBERS = [str(number) for number in range(COUNT)]
SPLITS = ["train", "train", "valid", "train", "test", "train"] * 2
AMOUNTS = [number / 4 + 0.125 for number in range(COUNT)]
SHUFFLE = [7, 2, 11, 0, 5, 9, 1, 4, 10, 3, 8, 6]


def ring(names):
    return pd.DataFrame({"source": names, "target": np.roll(names, 1)})


def labels_of(data):
    table = pd.read_parquet(data._folder.sample_table).set_index("name")
    return table[next(name for name in ("what", "label") if name in table)]


def features_of(graph, names):
    named = NamedGraph(graph.path)
    rows = open_features(named.features_folder, named.manifest["features"]["dim"])
    stored = named.describe(np.arange(named.num_entities))["name"].to_pylist()
    return pd.DataFrame(rows.toarray() if sparse.issparse(rows) else rows, stored).loc[names].to_numpy()


def as_nodes(names, table):
    graph = wb.read_edges(ring(names), nodes=table)
    assert graph.num_entities == COUNT
    return labels_of(graph)[names].tolist()


def as_features(names, table):
    return features_of(wb.read_edges(ring(names), features=table), names).ravel().tolist()


def as_cell_metadata(names, table):
    counts = np.random.default_rng(0).poisson(3, (COUNT, 8)).astype(np.float32) + 1
    cells = anndata.AnnData(counts, pd.DataFrame(index=names), pd.DataFrame(index=list("ABCDEFGH")))
    return labels_of(wb.read_cells(cells, metadata=table))[names].tolist()


def as_vector_metadata(names, table):
    return labels_of(wb.read_vectors(np.eye(COUNT), names=names, metadata=table).data)[names].tolist()


def fasta_of(names):
    bases = ("".join(random.Random(seed).choices("ACGT", k=40)) for seed in range(COUNT))
    return written("".join(f">{name}\n{text}\n" for name, text in zip(names, bases, strict=True)), "s.fa")


def as_table(table):
    """To `read_sequences`, a bare dict gives the shares of a split, or files of peaks."""
    return wb.table(table) if isinstance(table, dict) else table


def as_split(names, table):
    targets = pd.DataFrame({"name": names, "amount": AMOUNTS})
    sequences = wb.read_sequences(fasta_of(names), targets=targets, split=as_table(table))
    splits = {name: split for split in sequences.num_sequences for name in sequences.table(split).index}
    return [splits[name] for name in names]


def as_targets(names, table):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Left out 1 row of t.csv")
        sequences = wb.read_sequences(fasta_of(names), targets=as_table(table), split={"valid": 0, "test": 0})
    return sequences.table("train").loc[names, sequences.targets[-1]].tolist()


READERS = {
    as_nodes: SPLITS,
    as_features: AMOUNTS,
    as_cell_metadata: SPLITS,
    as_vector_metadata: SPLITS,
    as_split: SPLITS,
    as_targets: AMOUNTS,
}
every_reader = pytest.mark.parametrize("read", READERS, ids=lambda read: read.__name__)


def table_for(read, names):
    """A shuffled table with the columns `who` and `what`."""
    keys = list(map(int, names)) if names is NUMBERS else names
    return pd.DataFrame({"who": keys, "what": READERS[read]}).iloc[SHUFFLE].reset_index(drop=True)


def saved(table, name="t.csv", method="to_csv", **options):
    getattr(table, method)(name, **options)
    return name


def csv(table, **options):
    return saved(table, **{"index": False} | options)


def written(content, name="t.txt"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


SPELLINGS = {
    "csv": csv,
    "no header": lambda table: csv(table, header=False, sep="\t"),
    "Excel's csv": lambda table: csv(table, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n"),
    "utf-16": lambda table: csv(table, sep="\t", encoding="utf-16"),
    "accents apart": lambda table: written(unicodedata.normalize("NFD", table.to_csv(index=False))),
    "gzip": lambda table: written(gzip.compress(table.to_csv(index=False).encode())),
    "key as index": lambda table: saved(table.set_index("who").rename_axis(None)),
    "R's row names": lambda table: saved(table.set_index("who"), sep=" ", index_label=False),
    "row numbers": lambda table: saved(table.rename(columns={"who": "id"})),
    "filtered row numbers": lambda table: saved(table.set_axis(range(100, 100 + 2 * COUNT, 2))),
    "key last": lambda table: csv(table[["what", "who"]]),
    "a row twice": lambda table: csv(pd.concat([table, table[:1]])),
    "workbook": lambda table: saved(table, "t.xlsx", "to_excel", index=False),
    "json": lambda table: saved(table, "t.json", "to_json", orient="records"),
    "json lines": lambda table: saved(table, "t.jsonl", "to_json", orient="records", lines=True),
    "parquet": lambda table: saved(table.set_index("who"), "t.parquet", "to_parquet"),
    "parquet, unnamed index": lambda table: saved(table.set_index("who").rename_axis(None), "t.pq", "to_parquet"),
    "DataFrame": lambda table: table,
    "DataFrame by name": lambda table: table.set_index("who").rename_axis(None),
    "Series": lambda table: table.set_index("who")["what"],
    "dict": lambda table: table.set_index("who").to_dict("index"),
    "dict of columns": lambda table: table.to_dict("list"),
    "Polars": lambda table: pl.DataFrame(table.to_dict("list")),
    "Arrow": lambda table: pa.table(table.to_dict("list")),
    "options": lambda table: wb.table(
        csv(table[["what", "who"]], sep="~", header=False, encoding="cp437"),
        key=1,
        header=False,
        delimiter="~",
        encoding="cp437",
    ),
}
WITH_WORDS = ["no header", "Excel's csv", "accents apart", "R's row names", "key last", "workbook", "Series", "options"]


@every_reader
@pytest.mark.parametrize(
    ("spelling", "names"),
    [*((spelling, NUMBERS) for spelling in SPELLINGS), *((spelling, WORDS) for spelling in WITH_WORDS)],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_every_spelling_gives_the_same_labels(spelling, names, read):
    assert read(names, SPELLINGS[spelling](table_for(read, names))) == READERS[read]


@pytest.mark.parametrize("read", [as_nodes, as_cell_metadata, as_vector_metadata, as_split])
def test_a_dict_gives_each_name_its_label(read):
    assert read(WORDS, dict(table_for(read, WORDS).to_numpy())) == SPLITS


@pytest.mark.parametrize(("ours", "theirs"), [(" ", "\xa0"), ("\xa0", " "), ("é", "e\u0301"), ("e\u0301", "é")])
def test_keys_that_only_look_like_the_names_still_match(ours, theirs):
    names, keys = ([f"a{mark}{number}" for number in NUMBERS] for mark in (ours, theirs))
    assert as_nodes(names, csv(table_for(as_nodes, keys))) == SPLITS


@every_reader
def test_keys_that_pandas_wrote_as_floats_still_match(read):
    assert read(NUMBERS, csv(table_for(read, NUMBERS).astype({"who": float}))) == READERS[read]


@every_reader
@pytest.mark.parametrize("first", ["entity", "cell"])
def test_a_first_row_that_sounds_like_a_header_is_kept(read, first):
    names = [first, "apple", "bank", "cat", "dog", "eel", "fig", "gnu", "hat", "ink", "jam", "kit"]
    assert read(names, csv(pd.DataFrame({"who": names, "what": READERS[read]}), header=False)) == READERS[read]


@every_reader
def test_a_header_that_is_also_one_of_the_names_is_a_header(read):
    names = ["what", "name", *WORDS[2:]]
    assert read(names, csv(table_for(read, names).rename(columns={"who": "name"}))) == READERS[read]


@pytest.mark.parametrize("read", [as_features, as_cell_metadata, as_vector_metadata, as_split, as_targets])
def test_rows_that_match_nothing_are_left_out(read):
    table = table_for(read, WORDS)
    assert read(WORDS, csv(pd.concat([table[:1].assign(who="Zoë99"), table]))) == READERS[read]


@every_reader
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: csv(pd.concat([t, t[3:4].assign(who="Zoë2")])), "t.csv, line 14: 'Zoë2' is also on line 3"),
        (lambda t: csv(t.assign(who=t["who"].mask(t.index == 4))), "t.csv, line 6: the name is empty"),
        (lambda t: csv(t.assign(who="x" + t["who"])), "No name in the first column of t.csv.*'xZoë7'"),
        (lambda t: wb.table(csv(t), key="whom"), "key='whom' is not a column of t.csv. Did you mean 'who'"),
        (lambda t: wb.table(csv(t), key=2), "count from 0 to 1"),
        (lambda t: wb.table(csv(t), key="what"), "No name in the column 'what' of t.csv"),
    ],
    ids=["repeated key", "missing key", "no match", "unknown column", "no such position", "wrong column"],
)
def test_a_fault_is_the_same_error(read, spoil, message):
    with pytest.raises(wb.InputError, match=message):
        read(WORDS, spoil(table_for(read, WORDS)))


@every_reader
def test_a_missing_number_is_no_key(read):
    table = table_for(read, NUMBERS)
    with pytest.raises(wb.InputError, match="line 14: the name is empty"):
        read(NUMBERS, csv(pd.concat([table, table[:1].assign(who=np.nan)]), na_rep="NA"))


@every_reader
def test_two_columns_that_could_be_the_key_are_asked_about(read):
    table = table_for(read, NUMBERS)
    table.insert(0, "rank", range(COUNT))
    with pytest.raises(Question, match="More than one column") as asked:
        read(NUMBERS, csv(table))
    by_rank, by_who = (answer for offer in asked.value.offers for answer in offer.arguments.values())
    assert (by_rank.options, by_who.options) == ({"key": "rank"}, {"key": "who"})
    assert read(NUMBERS, by_who)[-1] == read(NUMBERS, table.rename(columns={"who": "id"}))[-1] == READERS[read][-1]


@pytest.mark.parametrize("other", ["boss", "boss_id"])
def test_a_column_that_refers_to_other_rows_is_no_rival_of_the_first(other):
    table = pd.DataFrame({"person": WORDS, other: ["", *WORDS[:-1]], "what": SPLITS})
    assert as_nodes(WORDS, csv(table)) == SPLITS


def test_an_unknown_word_above_a_list_of_nodes_is_asked_about():
    with pytest.raises(Question, match="may be a header") as asked:
        wb.read_edges(ring(WORDS), nodes=written("\n".join(["hermit", *WORDS])))
    graphs = (wb.read_edges(ring(WORDS), **offer.arguments) for offer in asked.value.offers)
    assert [graph.num_entities for graph in graphs] == [COUNT, COUNT + 1]


def test_a_row_of_totals_is_no_node():
    table = pd.DataFrame({"who": [*WORDS, "Total"], "what": [*SPLITS, ""], "amount": [*AMOUNTS, sum(AMOUNTS)]})
    assert as_nodes(WORDS, csv(table)) == SPLITS
    assert wb.read_edges(ring(WORDS), nodes=table.assign(amount=2)).num_entities == COUNT + 1


def test_a_table_of_any_library_keeps_the_types_of_its_columns():
    table = pl.DataFrame({"who": WORDS, "cluster": NUMBERS})
    graph, model = wb.read_edges(ring(WORDS), nodes=table), wb.read_vectors(np.eye(COUNT), metadata=table)
    assert graph._folder.manifest["label_types"] == model.data._folder.manifest["label_types"] == {"cluster": "text"}


def test_the_encoding_and_comments_of_the_edges_hold_for_their_side_tables():
    edges = written("#plzeň,brno\nbrno,zlín\n".encode("cp1250"), "e.csv")
    nodes = written("#plzeň,1.5\nbrno,2.5\nzlín,3.5\n".encode("cp1250"))
    graph = wb.read_edges(edges, nodes=nodes, features=nodes, encoding="cp1250", comment="")
    assert features_of(graph, ["#plzeň", "zlín"]).tolist() == [[1.5], [3.5]]


def test_a_node_table_that_counts_from_another_number_is_asked_about():
    edges, nodes = ring([str(number + 1) for number in range(COUNT)]), csv(pd.DataFrame({"id": NUMBERS, "what": WORDS}))
    with pytest.raises(Question, match=r"number the nodes from 1, and t\.csv numbers them from 0") as asked:
        wb.read_edges(edges, nodes=nodes)
    shifted, as_written = (wb.read_edges(edges, **offer.arguments) for offer in asked.value.offers)
    assert (shifted.num_entities, labels_of(shifted)["1"]) == (COUNT, WORDS[0])
    assert (as_written.num_entities, labels_of(as_written)["1"]) == (COUNT + 1, WORDS[1])


FEATURES = pd.DataFrame({"a": AMOUNTS, "b": AMOUNTS[::-1]})
NODES = pd.DataFrame({"paper": range(COUNT), "label": SPLITS})


def read_features(features, nodes=NODES):
    return features_of(wb.read_edges(ring(NUMBERS), nodes=nodes, features=features), NUMBERS).tolist()


@pytest.mark.parametrize("nodes", [NODES, NODES[::-1], None], ids=["nodes", "reversed nodes", "no nodes"])
@pytest.mark.parametrize("key", ["paper_id", "paper", "pmid", None])
def test_features_are_matched_by_a_first_column_of_any_name(key, nodes):
    features = saved(FEATURES.iloc[SHUFFLE], index_label=key, header=bool(key))
    assert read_features(features, nodes) == FEATURES.to_numpy().tolist()


def test_features_that_could_be_matched_by_key_or_by_order_are_asked_about():
    with pytest.raises(Question, match="could be matched by either the index or") as asked:
        read_features(saved(FEATURES.iloc[SHUFFLE]))
    by_key, in_order = (read_features(offer.arguments["features"]) for offer in asked.value.offers)
    assert (by_key, in_order) == (FEATURES.to_numpy().tolist(), FEATURES.iloc[SHUFFLE].to_numpy().tolist())


@pytest.mark.parametrize(
    "columns",
    [{"degree": [1, 2, 3] * 4}, {"word": [0, 1] * 6, "cell": [1, 1, 0] * 4}, {"a": [0, *range(11)], "b": range(8, 20)}],
    ids=["small counts", "a bag of words", "large counts"],
)
def test_whole_numbers_that_equal_some_nodes_are_still_features(columns):
    features = pd.DataFrame(columns)
    assert read_features(csv(features)) == features.to_numpy().tolist()


@pytest.mark.parametrize("start", [0, 1])
def test_the_row_numbers_of_pandas_or_r_are_no_feature(start):
    assert read_features(saved(FEATURES.set_axis(range(start, start + COUNT)))) == FEATURES.to_numpy().tolist()


def test_a_table_like_cora_content_gives_the_features_and_the_label():
    words = np.random.default_rng(0).integers(2, size=(COUNT, 30))
    content = csv(pd.DataFrame(words, WORDS).assign(topic=["Theory", "Rule_Learning"] * 6), index=True, header=False)
    graph = wb.read_edges(ring(WORDS), nodes=content, features=content)
    assert features_of(graph, WORDS).tolist() == words.tolist()
    assert labels_of(graph)[WORDS].tolist() == ["Theory", "Rule_Learning"] * 6
    with pytest.raises(wb.InputError, match=r"line 2: the feature 'red'.*calls it 'label'"):
        read_features(csv(FEATURES.assign(colour="red")))


def test_a_dict_of_vectors_is_not_taken_for_columns():
    with pytest.raises(wb.InputError, match='orient="index"'):
        read_features(dict(zip(NUMBERS, np.tri(COUNT).tolist(), strict=True)))


def test_features_that_lack_a_node_are_refused():
    with pytest.raises(wb.InputError, match="no row for 1 node, such as '0'"):
        read_features(saved(FEATURES.set_axis(range(1, COUNT + 1)), index_label="paper_id"))


def test_features_of_nodes_that_share_a_name_need_a_type():
    edges, types = [("1", "2"), ("2", "1")], ("user", "item")
    table = pd.DataFrame({"id": [1, 2, 1, 2], "type": np.repeat(types, 2), "x": AMOUNTS[:4]})
    graph = wb.read_edges(edges, types=types, features=table)
    assert sorted(features_of(graph, ["1"]).ravel()) == [AMOUNTS[0], AMOUNTS[2]]
    with pytest.raises(wb.InputError, match="a column 'type'"):
        wb.read_edges(edges, types=types, features=table[["id", "x"]][:2])


def test_features_may_be_a_dense_npz_file_that_does_not_expand_beyond_the_limit():
    np.savez_compressed("x.npz", x=FEATURES.to_numpy())
    assert read_features("x.npz") == FEATURES.to_numpy().tolist()
    np.savez_compressed("zeros.npz", x=np.zeros((COUNT, 3_000_000), np.uint8))
    with pytest.raises(wb.InputError, match=r"zeros\.npz.* times"):
        read_features("zeros.npz")


def test_the_metadata_of_cells_may_be_the_obs_of_an_h5ad_file():
    obs = table_for(as_cell_metadata, WORDS).set_index("who").astype("category")
    anndata.AnnData(obs=obs).write_h5ad("meta.h5ad")
    assert as_cell_metadata(WORDS, "meta.h5ad") == SPLITS
