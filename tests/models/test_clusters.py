"""Clusters and their titles, neighbours, and the comparison of two models."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score

import workbench as wb
from support import TOPICS, blobs


@pytest.fixture(scope="module")
def digits():
    return load_digits()


def test_the_digits_are_found_with_no_settings_and_their_labels_only_name_them(digits):
    bare = wb.read_vectors(digits.data).clusters()
    assert adjusted_rand_score(digits.target, bare) >= 0.75
    assert bare.dtype == "category" and bare.notna().all() and list(bare.index) == list(map(str, range(1797)))
    named = wb.read_vectors(digits.data, metadata=pd.DataFrame({"digit": digits.target})).clusters()
    assert named.cat.codes.equals(bare.cat.codes)
    assert (named.str.extract(r"^digit (\d)")[0].to_numpy() == digits.target.astype(str)).mean() > 0.85


def test_titles_come_from_a_label_else_from_words_else_from_central_members():
    vectors, table = blobs()
    topics = table["topic"].tolist()
    assert wb.read_vectors(vectors, metadata=table).clusters().tolist() == topics
    texts = table.assign(topic=[f"A note of {n} lines about the {topic}" for n, topic in enumerate(topics)])
    assert wb.read_vectors(vectors, metadata=texts).clusters().tolist() == topics
    words = ["".join(letters) for letters in product("hijklmno", repeat=3)][: len(vectors)]
    central = wb.read_vectors(vectors, names=[f"{word}.n.01" for word in words]).clusters().set_axis(words)
    assert central.nunique() == len(TOPICS)
    for title in central.cat.categories:
        assert central[title.split(", ")].tolist() == [title] * 2


@pytest.mark.parametrize("name", ["{}", "paper-{}", "AAACCTGAGC{:03}-1", "img/{}.png"])
def test_ids_and_dates_make_no_title(name):
    vectors, table = blobs()
    days = pd.to_datetime("2021-03-04") + pd.to_timedelta(table["topic"].factorize()[0] * 400, "D")
    dates = pd.DataFrame({"day": days, "written": days.strftime("%B %d, %Y"), "year": days.year})
    model = wb.read_vectors(vectors, names=list(map(name.format, range(len(vectors)))), metadata=dates)
    assert list(model.clusters().cat.categories) == [f"cluster {number}" for number in (1, 2, 3, 4)]


def test_chinese_texts_give_short_titles():
    vectors, table = blobs()
    words = dict(zip(TOPICS, ["信用卡", "退款", "汇率", "密码"], strict=True))
    rng, filler = np.random.default_rng(0), list("天地人山水火木金土日月星风云雨雪花草鸟鱼")
    texts = ["".join([*rng.choice(filler, 8), words[topic], *rng.choice(filler, 8)]) for topic in table["topic"]]
    titles = wb.read_vectors(vectors, metadata=pd.DataFrame({"text": texts})).clusters()
    assert [title.split(", ")[0] for title in titles] == table["topic"].map(words).tolist()
    assert titles.str.len().max() <= 10


def test_a_graphs_clusters_are_named_after_their_hubs():
    hubs = ["bird_genus.n.01", "city.n.01", "writer.n.02"]
    edges = [(f"n{number}", hubs[number % 3]) for number in range(300)]
    model = wb.train(wb.read_edges(edges, directed=False), wb.Embedding("deepwalk", dim=8, epochs=3, seed=0)).result()
    assert model.clusters(3)[hubs].tolist() == ["bird genus", "city", "writer"]


@pytest.mark.parametrize("k", [1, 2, 9])
def test_a_number_of_clusters_gives_that_many_titles(k):
    vectors, table = blobs()
    assert wb.read_vectors(vectors, metadata=table).clusters(k).nunique() == k


@pytest.mark.parametrize("vectors", [np.ones((1, 3)), np.eye(2), np.ones((700, 2)), np.eye(3)[np.arange(900) % 3]])
def test_few_or_identical_vectors_get_clusters(vectors):
    found = wb.read_vectors(vectors).clusters()
    assert len(found) == len(vectors) and 1 <= found.nunique() <= len(np.unique(vectors, axis=0))


def test_clusters_are_found_among_more_points_than_are_searched_exactly():
    vectors, table = blobs(15_000)
    assert adjusted_rand_score(table["topic"], wb.read_vectors(vectors).clusters()) > 0.95


def test_neighbours_are_exact(digits):
    model = wb.read_vectors(digits.data)
    for row, distances in enumerate(cdist(digits.data[:5], digits.data, "cosine")):
        found, true = model.neighbors(row, 20), np.argsort(distances)[1:21]
        assert found["name"].astype(int).tolist() == true.tolist()
        np.testing.assert_allclose(found["score"], 1 - distances[true], atol=1e-5)


def test_a_rotated_copy_has_not_moved_and_spoiled_rows_come_first(digits):
    model, rng = wb.read_vectors(digits.data), np.random.default_rng(0)
    turned = pd.DataFrame(digits.data @ ortho_group.rvs(80, random_state=0)[:64]).sample(frac=1, random_state=0)
    assert (model.compare(wb.read_vectors(turned.rename(index=str))).table["overlap"] == 1).all()
    spoiled = turned.index[:20]
    turned.loc[spoiled] = rng.normal(size=(20, 80))
    other = pd.concat([turned.iloc[:-7], turned.iloc[-3:].set_axis(list("abc"))]).rename(index=str)
    view = model.compare(wb.read_vectors(other))
    assert set(view.table.index[:20]) == set(spoiled.astype(str)) and view.table["overlap"].is_monotonic_increasing
    assert "Names in both: 1,790; Only in array: 7; Only in DataFrame: 3" in repr(view)


def test_what_cannot_be_compared_or_clustered_says_why(model, finished):
    with pytest.raises(wb.InputError, match=r"no name in common.*'n\d+' and '0'"):
        model.compare(wb.read_vectors(np.eye(3)))
    with pytest.raises(wb.InputError, match=r"Pass its result\(\)"):
        model.compare(finished)
    with pytest.raises(wb.InputError, match="Pass k=120 or less"):
        model.clusters(121)
