"""Recommendations on Last.fm with no settings, beside the baselines: for all users, and for some who come later."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd

import workbench as wb
from measuring import DATA, SEEDS, Row, trained
from workbench.jobs import queries

TYPES = ("user", "artist")
NEW_USERS = 200


def plays() -> list[pd.DataFrame]:
    files = (DATA / "lastfm" / f"{split}.tsv.gz" for split in ("train", "test"))
    return [pd.read_csv(file, sep="\t", names=[*TYPES, "plays"]) for file in files]


def mean_recalls(models: list[wb.Model]) -> tuple[pd.Series, str]:
    recalls = pd.DataFrame(model.baselines(k=20, side="tail")["recall@20"] for model in models).mean()
    return recalls, "{:.3f} (item-kNN {:.3f}, popularity {:.3f})".format(*recalls)


def all_users(folder: Path) -> Iterator[Row]:
    train, test = plays()
    graph = wb.read_edges(train, test=test, types=TYPES)
    recalls, figure = mean_recalls([trained(graph, wb.Embedding(seed=seed))[0] for seed in SEEDS])
    yield "Last.fm, recall@20 beside the baselines", figure, "≥ 0.28", recalls["this model"] >= 0.28


def new_users(folder: Path) -> Iterator[Row]:
    """Each seed holds back other users. Item-kNN counts their edges too, and both are judged on their test edges."""
    train, test = plays()
    models, times = [], []
    for seed in SEEDS:
        users = np.random.default_rng(seed).choice(np.sort(train["user"].unique()), NEW_USERS, replace=False)
        is_new = train["user"].isin(users)
        graph = wb.read_edges(train[~is_new], test=test[test["user"].isin(users)], types=TYPES)
        model, _ = trained(graph, wb.Embedding(seed=seed))
        queries.worker.close()  # so that the first call includes its start
        for edges in (train[is_new], train[is_new][::-1]):  # in another order, so that no import is reused
            started = time.perf_counter()
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a user who shares no artist
                larger = model.embed(edges).result()
            larger.predict(head=users, k=20)
            times.append(time.perf_counter() - started)
        models.append(larger)
    recalls, figure = mean_recalls(models)
    is_met = recalls["this model"] >= recalls["item-kNN"]
    yield f"Last.fm, recall@20 of {NEW_USERS} users who are embedded after training", figure, "≥ item-kNN", is_met
    first, later = fmean(times[::2]), fmean(times[1::2])
    figure = f"{first:.1f} s as a kernel's first query, and then {later:.1f} s"
    yield "Embedding them, from the call to their recommendations", figure, "< 2 s", first < 2


ROWS = {"all_users": all_users, "new_users": new_users}
