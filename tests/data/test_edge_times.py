"""`read_edges(time=)`: how times are read, and that nothing later reaches training."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from workbench.graphs.worker import by_time, spill
from workbench.graphs.worker.edges import Edges
from workbench.graphs.worker.named import NamedGraph
from workbench.store.upgrades import upgrade

DAYS = pd.Timestamp("2020-02-26") + pd.to_timedelta([7, 0, 3, 9, 1, 5, 8, 2, 6, 4], "D")
CHAIN = pd.DataFrame({"source": list("abcdefghij"), "target": list("bcdefghijk")})


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def heads(graph):
    return ["".join(sorted(graph.edges(split)["head"])) for split in ("valid", "test")]


def read(times, **options):
    CHAIN.assign(when=times).to_csv("edges.csv", index=False)
    return wb.read_edges("edges.csv", **{"time": "when", "valid": 0.2, "test": 0.2, **options})


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M:%S.123456789Z",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y",
        "%m/%d/%Y %I:%M %p",
        "%b %d, %Y",
        "%Y%m%d",
    ],
)
def test_dates_are_put_in_order_however_they_are_written(form):
    assert heads(read(DAYS.strftime(form))) == ["ai", "dg"]


def test_numbers_and_typed_columns_split_alike():
    seconds = DAYS.astype("int64") // 10**9
    zoned = CHAIN.assign(when=DAYS.tz_localize("Asia/Tokyo"))
    zoned.to_parquet("edges.parquet")
    network = nx.from_pandas_edgelist(CHAIN.assign(when=seconds), edge_attr="when", create_using=nx.DiGraph)
    for edges in (zoned, "edges.parquet", zoned.set_index("when"), network, CHAIN.assign(when=DAYS.date)):
        assert heads(wb.read_edges(edges, time="when", valid=0.2, test=0.2)) == ["ai", "dg"]
    assert heads(read(seconds / 1e9, time=2)) == ["ai", "dg"]
    assert "test edges are from 1583366400 to 1583452800 (as Unix times, from 2020-03-05 to" in repr(read(seconds))


@pytest.mark.parametrize("times", [DAYS, DAYS.tz_localize("UTC"), DAYS + pd.Timedelta("1ms")])
def test_a_frames_times_come_back(times):
    assert sorted(wb.read_edges(CHAIN.assign(when=times), time="when").edges()["time"]) == sorted(times)


def test_time_zones_decide_the_order():
    times = [f"2020-03-04T0{hour}:00:00+00:00" for hour in range(9)]
    graph = read([*times, "2020-03-04T11:30:00+12:00"])
    assert heads(graph) == ["fg", "hi"]
    assert graph.edges()["time"].min() == pd.Timestamp("2020-03-03 23:30", tz="UTC")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["03/04/2020"] * 10, "line 2: the time '03/04/2020' may have the day or the month first"),
        (["25/03/2020"] * 9 + ["03/25/2020"], "line 11: the time '03/25/2020' has its day and month the other way"),
        (["25/03/20"] * 10, "year of four digits"),
        (DAYS.strftime("%d%m%Y"), "may be a date that ends in its year"),
        (["2020-02-28"] * 9 + ["2020-02-30"], "line 11: the time '2020-02-30' is not a date"),
        (["2020-03-04 10:00 EST"] * 10, "time zone other than UTC"),
        (["2020-03-04 10:00"] * 9 + ["2020-03-04 10:00Z"], "only one has a time zone"),
        ([*DAYS[:9], pd.NaT], "line 11: the time is missing"),
        ([*range(9), "2020-03-04"], "all as numbers, or all as dates"),
        ([1_600_000_000] * 9 + [1_500_000_000_000], "two units"),
        ([1_600_000_000] * 9 + [0], "probably missing"),
        ([2019] * 5 + [2020] * 5, "only 2 distinct times"),
        ([1, 2, 3] + [4] * 7, "all edges of one time go to one split. Pass valid=0.2, test=0.7"),
    ],
)
def test_doubtful_times_are_errors(times, message):
    with pytest.raises(wb.InputError, match=message):
        read(times)


def test_the_column_must_exist_and_have_no_other_role():
    with pytest.raises(wb.InputError, match="Did you mean 'when'"):
        read(DAYS, time="When")
    with pytest.raises(wb.InputError, match="holds the tail"):
        read(DAYS, time=1, columns=["head", "tail", None])


def test_times_and_dates_in_the_wrong_argument_are_named():
    with pytest.raises(wb.InputError, match=r"^This Series as time= must be a column's name"):
        read(DAYS, time=pd.Series(DAYS))
    for cut in ("2020-03-04", DAYS[0]):
        with pytest.raises(wb.InputError, match="test= takes edges or a share, and no date"):
            read(DAYS, test=cut)


def test_steps_in_time_are_no_weight_or_relation():
    graph = wb.read_edges([(f"n{n}", f"n{n + 1}", n % 10) for n in range(30)], time=2, test=0.1)
    assert (graph.num_relations, graph.edges("test")["time"].tolist()) == (1, [9] * 3)
    assert "weight" not in graph.edges()


def test_a_later_copy_stays_in_its_split_and_adds_no_weight():
    rows = [("a", "b", 1, 3), ("b", "a", 2, 1), ("b", "c", 1, 2), ("b", "a", 8, 4), ("x", "a", 1, 5), ("y", "x", 1, 6)]
    graph = wb.read_edges(rows, columns=["head", "tail", "weight", None], time=3, test=0.5, directed=False)
    assert sorted(graph.edges("test")["time"]) == [4, 5, 6]
    assert "Of the test rows, 1 (33%) repeat an edge of train at a later time" in repr(graph)
    assert "by another relation" not in repr(graph)
    assert graph.edges()[["weight", "time"]].to_numpy().tolist() == [[3, 1], [1, 2]]
    assert "2 name an entity that has no training edge. There are 2 such entities." in repr(graph)


@pytest.mark.parametrize("directed", [True, False])
def test_a_given_split_keeps_only_the_copies_that_are_later_than_all_in_training(directed):
    train = [("a", "b", 1), ("a", "b", 5), ("b", "c", 2), ("c", "d", 9), ("d", "e", 3)]
    test = [("a", "b", 5), ("b", "c", 3), ("c", "d", 4), ("a", "e", 1)]
    with pytest.warns(UserWarning, match="Left out 2 of the 4 test edges: train has them.*not known to be later"):
        graph = wb.read_edges(train, test=test, time=2, directed=directed)
    assert sorted(graph.edges("test")["time"]) == [1, 3]


def test_a_copy_without_a_time_is_a_leak():
    with pytest.warns(UserWarning, match="Left out 1 of the 2 test edges"):
        graph = read(DAYS, test=pd.DataFrame({"source": ["k", "b"], "target": ["a", "c"]}))
    assert heads(graph) == ["dg", "k"]


def test_a_later_reply_is_no_leak():
    mails = [(f"n{n}", f"n{n + 1}", n) for n in range(10)]
    graph = wb.read_edges(mails + [(tail, head, time + 10) for head, tail, time in mails], time=2, test=0.2)
    assert graph.num_edges == {"train": 16, "test": 4}


def test_only_a_share_drawn_at_random_is_by_pair():
    edges = [(head, tail, ord(head) + ord(tail)) for head in "abcdefghi" for tail in "abcdefghi" if tail < head]
    graphs = {
        True: [wb.read_edges(edges, valid=0.2, columns=["head", "tail", None])],
        False: [wb.read_edges(edges, valid=valid, time=2) for valid in (0.2, [("a", "b")], None)],
    }
    assert all(NamedGraph(graph.path).is_valid_by_pair == key for key in graphs for graph in graphs[key])
    for key, graph in ((True, graphs[True][0]), (False, graphs[False][1])):
        earlier = {name: value for name, value in NamedGraph(graph.path).manifest.items() if name != "is_valid_by_pair"}
        assert upgrade("graph.json", earlier)["is_valid_by_pair"] == key


def test_a_given_split_needs_no_times():
    graph = read(DAYS, test=pd.DataFrame({"source": ["k"], "target": ["a"]}))
    assert heads(graph) == ["dg", "k"]
    assert graph.edges("test")["time"].isna().all()


@settings(max_examples=4)
@given(seed=st.integers(0, 1000), directed=st.booleans(), partitions=st.integers(1, 3))
def test_splits_agree_with_brute_force(seed, directed, partitions):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.integers(0, [30, 30, 3, 40], (300, 4)), columns=["head", "tail", "weight", "time"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spill, "BLOCK_EDGES", 70)
        graph = wb.read_edges(rows, time="time", valid=0.1, test=0.2, directed=directed, partitions=partitions)
    rows = rows[rows["weight"] > 0].sort_values("time")

    def listed(frame):
        ends = frame[["head", "tail"]].astype(int).to_numpy()
        return list(zip(map(tuple, (ends if directed else np.sort(ends)).tolist()), frame["time"], strict=True))

    found = [listed(graph.edges(split)) for split in ("train", "valid", "test")]
    train, valid, test = ([time for _, time in edges] for edges in found)
    periods = np.searchsorted([min(valid), min(test)], rows["time"], side="right")
    for period, edges in enumerate(found):
        expected = listed(rows[periods == period])
        assert sorted(edges) == sorted(expected if directed else dict(expected[::-1]).items())
    assert max(train) < min(valid) <= max(valid) < min(test)
    assert (periods == 2).mean() == pytest.approx(0.2, abs=0.06)


def test_a_run_validates_on_the_latest_new_pairs_of_known_entities():
    rng = np.random.default_rng(0)
    rows = [(f"u{user}", f"i{item}", time) for time, (user, item) in enumerate(rng.integers(0, 40, (600, 2)))]
    rows += [("newcomer", f"i{item}", 600 + item) for item in range(5)]
    graph = NamedGraph(wb.read_edges(rows, time=2, partitions=2).path)
    held_out = Edges.join(by_time.validation_edges(graph, 30)())
    pairs = set(zip(*(graph.names.take(ends).to_pylist() for ends in held_out.ends("tail")), strict=True))
    first_times = {(user, item): time for user, item, time in rows[599::-1]}
    assert 27 <= held_out.size <= 30
    assert pairs == set(sorted(first_times, key=first_times.get)[-len(pairs) :])


def test_a_run_validates_at_random_where_every_late_edge_brings_an_entity():
    rows = [(f"p{paper}", f"p{cited}", paper) for paper in range(3, 100) for cited in range(paper - 3, paper)]
    graph = NamedGraph(wb.read_edges(rows, time=2).path)
    assert Edges.join(by_time.validation_edges(graph, 30)()).size == 30
