"""Random edges cannot be predicted, so a score well above chance on them is a leak."""

import numpy as np
import pandas as pd
import pytest
from edge_reading import attempt
from test_splits import TYPED, both_ways, random_pairs

import workbench as wb

NODES = 200  # of each type
CHANCE = np.mean(1 / np.arange(1, NODES + 1))  # the MRR of a random order
PAIRS = random_pairs(1500, NODES)
BOTH_WAYS = both_ways(PAIRS)
INVERSES = [row for a, b in PAIRS for row in ((a, "parent_of", b), (b, "child_of", a))]
LINKS = [(f"d{drug}", f"g{gene}") for drug, gene in np.random.default_rng(0).integers(NODES, size=(1500, 2))]
TYPED_BOTH_WAYS = pd.DataFrame(
    [row for d, g in LINKS for row in ((d, "binds", g, "drug", "gene"), (g, "binds", d, "gene", "drug"))], columns=TYPED
)
# The training rows, the other arguments, and the split to score. Without "valid", training holds edges out itself.
QUICK = {"inverse relations, held out by training": (INVERSES, {}, "valid")}
SLOW = {
    "inverse relations, by a share": (INVERSES, {"test": 0.1}, "test"),
    "types, by a share": (TYPED_BOTH_WAYS, {"test": 0.1}, "test"),
    "types, held out by training": (TYPED_BOTH_WAYS, {}, "valid"),
    "types, undirected": (TYPED_BOTH_WAYS, {"test": 0.1, "directed": False}, "test"),
    "two sides with copies": (2 * LINKS, {"test": 0.1, "types": ("drug", "gene")}, "test"),
    "reverses, by a share": (BOTH_WAYS, {"valid": 0.1, "test": 0.1}, "test"),
    "reverses, given": (BOTH_WAYS[900:], {"test": BOTH_WAYS[:900]}, "test"),
    "reverses, given and undirected": (BOTH_WAYS[900:], {"test": BOTH_WAYS[:900], "directed": False}, "test"),
    "reverses, given beside a share": (BOTH_WAYS[900:], {"valid": BOTH_WAYS[:900], "test": 0.1}, "valid"),
    "copies, given": (LINKS[150:], {"test": LINKS[:300], "types": ("drug", "gene")}, "test"),
}


@pytest.mark.parametrize("way", [*QUICK, *(pytest.param(way, marks=pytest.mark.slow) for way in SLOW)])
def test_no_way_of_splitting_scores_above_chance_on_random_edges(way):
    rows, options, split = (QUICK | SLOW)[way]
    graph, _ = attempt(rows, **options)
    model = wb.train(graph, wb.Embedding(dim=64, epochs=15, seed=0), threads=1).result()
    assert model.evaluate(split)["mrr"] < 2.5 * CHANCE
