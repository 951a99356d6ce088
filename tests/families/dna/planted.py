"""Generated sequences of each kind: with a motif on either strand or on one, anywhere or at an exact position."""

import numpy as np
import pandas as pd

import workbench as wb

MOTIFS = np.array([[0, 0, 2, 1, 3, 2, 2, 0], [1, 3, 3, 3, 0, 1, 1, 2], [2, 0, 3, 0, 0, 2, 1, 1]])


def planted(kind, count, length, seed=0, **reading):
    """Return imported sequences with the target `y`. Those of the kind "one of three" have two others before it."""
    rng = np.random.default_rng(seed)
    codes, y = rng.integers(4, size=(count, length)), rng.integers(2, size=count)
    targets, coin, anywhere = {}, rng.random(count) < 0.5, rng.integers(length - 7, size=count)
    exact = length // 3 + np.where(y, 0, rng.choice([-2, -1, 1, 2], count))

    def plant(motif, has_it, starts, is_reversed):
        words = np.where(rng.random((count, 8)) < 0.05, rng.integers(4, size=(count, 8)), motif)
        words = np.where(is_reversed[:, None], 3 - words[:, ::-1], words)
        rows = np.flatnonzero(has_it)
        codes[rows[:, None], starts[rows, None] + np.arange(8)] = words[rows]

    if kind == "one of three":
        for number in (1, 2):
            targets[f"other {number}"] = other = rng.integers(2, size=count)
            plant(MOTIFS[number], other, rng.integers(length - 7, size=count), rng.random(count) < 0.5)
    if kind == "peaks":
        plant(MOTIFS[0], y, anywhere, coin)
    elif kind in ("stranded", "one of three"):  # the others have the motif on the wrong strand
        plant(MOTIFS[0], y >= 0, anywhere, y == 0)
    elif kind == "aligned":  # the others have it a base or two away. Either strand is given
        plant(MOTIFS[0], y >= 0, exact, y < 0)
        codes[coin] = 3 - codes[coin, ::-1]
    elif kind == "assay":  # the bases at twenty positions add up
        places = rng.choice(length, min(20, length), replace=False)
        y = rng.normal(size=(len(places), 4))[np.arange(len(places)), codes[:, places]].sum(axis=1)
        y = y + rng.normal(0, y.std() / 3, count)
    else:
        assert kind == "noise"
    texts = [row.tobytes().decode() for row in np.frombuffer(b"ACGT", np.uint8)[codes]]
    return wb.read_sequences(pd.DataFrame({"sequence": texts, **targets, "y": y}), **reading)
