"""`suspects`, `classify` and `duplicates` on real data and at size, as `benchmarks/queries.py` measures them."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import queries as benchmark
from support import data

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("name", "read"), [("banking77", benchmark.banking77), ("mnist-test", benchmark.mnist)])
def test_suspects_finds_flipped_labels_as_well_as_logistic_regression(name, read, seed):
    """The peer's score is cleanlab's default: the held-out probability of the given label."""
    data(name)
    try:
        vectors, labels = read()
    except ModuleNotFoundError:
        pytest.skip("the sentence encoder needs the extra `bench`")
    given = benchmark.flipped(labels, seed)
    theirs = -benchmark.held_out_probabilities(vectors, given)[np.arange(len(given)), given]
    ours = benchmark.our_scores(vectors, given)
    assert average_precision_score(given != labels, ours) >= average_precision_score(given != labels, theirs)


def test_a_cell_type_that_the_reference_lacks_is_unknown(tmp_path):
    data("kang-ifnb")
    assert [row for row in benchmark.unknown_types(tmp_path) if not row[-1]] == []


def test_near_copies_are_found_among_more_vectors_than_are_compared_exactly(tmp_path, home):
    assert [row for row in benchmark.duplicates(tmp_path, 100_000) if not row[-1]] == []
