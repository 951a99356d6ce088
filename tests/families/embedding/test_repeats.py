"""How a held-out edge that repeats a training edge at a later time is judged."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb

ENDS = np.random.default_rng(0).integers(0, [12, 20], (200, 2))
ROWS = pd.DataFrame({"user": [f"u{n}" for n in ENDS[:, 0]], "item": [f"i{n}" for n in ENDS[:, 1]], "time": range(200)})
TRAIN, TEST = ROWS[:160], ROWS[160:]
SPEC = wb.Embedding(dim=4, epochs=1, holdout=0, seed=0)


@pytest.fixture(scope="module")
def model():
    return wb.train(wb.read_edges(ROWS, time="time", test=0.2), SPEC).result()


def test_repeats_are_ranked_and_are_missed_by_lists_of_new_links(model):
    known = set(zip(TRAIN["user"], TRAIN["item"], strict=True))
    wanted = TEST.groupby("user")["item"].unique()
    share_new = np.mean([np.mean([(user, item) not in known for item in items]) for user, items in wanted.items()])
    assert share_new < 0.8
    assert model.metrics(k=20).loc["tail", "count"] == len(TEST)
    table = model.baselines(k=20, side="tail")  # whose lists have all items
    assert table["recall@20"].tolist() == pytest.approx([share_new] * 4)

    counts, ranks = pd.crosstab(TRAIN["user"], TRAIN["item"]), []
    for user, item, _ in TEST.itertuples(index=False):
        rivals, own = counts.loc[user].drop(ROWS["item"][ROWS["user"] == user]), counts.loc[user, item]
        ranks.append(1 + (rivals > own).sum() + (rivals == own).sum() / 2)
    assert table.loc["repeats", "mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_other_edges_count_as_repeats_only_if_they_are_known_to_be_later(model):
    assert model.evaluate(data=wb.read_edges(TEST, time="time")) == pytest.approx({**model.evaluate(), "skipped": 0})
    assert model.evaluate(data=wb.read_edges(ROWS[150:], time="time"))["skipped"] > 10


def test_embed_keeps_a_new_users_repeats(model):
    new = pd.DataFrame({"user": "new", "item": ["i1", "i2", "i1", "i3"], "time": range(200, 204)})
    assert model.embed(new, time="time", test=0.5).result().evaluate()["count"] == len(TEST) + 2


def test_a_warm_start_keeps_the_repeats_for_judging(model):
    assert wb.train(model.data, SPEC, init=model).result().evaluate()["count"] == len(TEST)
