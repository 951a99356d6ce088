"""The fused step against the torch reference, which defines the mathematics."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.families.embedding.settings import COMPARATORS, LOSSES, OPERATORS, Settings
from workbench.families.embedding.worker.chunks import Chunk, Frequencies, Parameters
from workbench.families.embedding.worker.train.fused.step import FusedStep, choose_precision
from workbench.families.embedding.worker.train.reference import ReferenceStep
from workbench.families.embedding.worker.train.schedule import bucket_order
from workbench.jit import processor

FIXED = {
    "model": "dot",
    "epochs": 1,
    "batch_negatives": 1,
    "uniform_negatives": 1,
    "patience": None,
    "holdout": 0,
    "seed": 0,
}
FIXED |= {"step": "fused", "bias": False, "init_scale": 1, "relation_weight": 1, "all_negatives": False}
FIXED |= {"edge_chunks": 1, "bucket_order": "random", "partitions": 1, "margin": 0.5}

USUAL = {"operator": "complex_diagonal", "comparator": "dot", "loss": "softmax", "dim": 100, "dynamic": True}
USUAL |= {"global_embedding": False, "regularization": 0.1, "max_norm": None, "corrupt": "both"}

options = st.fixed_dictionaries(
    {
        "operator": st.sampled_from(OPERATORS[:5]),
        "comparator": st.sampled_from(COMPARATORS),
        "loss": st.sampled_from(LOSSES),
        "dim": st.sampled_from([4, 16, 22, 100, 270]),
        "dynamic": st.booleans(),
        "global_embedding": st.booleans(),
        "regularization": st.sampled_from([0, 0.1]),
        "max_norm": st.sampled_from([None, 0.9]),
        "self_margin": st.sampled_from([0, 2]),
        "corrupt": st.sampled_from(["both", "head", "tail"]),
    }
)
shapes = st.tuples(st.sampled_from([1, 5, 23]), st.sampled_from([0, 3, 16, 70, 700]), st.booleans())


def run_both_steps(options, shape, seed, sums, lr):
    """Train one group with the fused step and with the reference. Return each one's loss and changes to the tables."""
    rng = np.random.default_rng(seed)
    dim = options["dim"]
    size, uniform, from_batch = shape

    def normal(*shape):
        return (rng.standard_normal(shape) / np.sqrt(dim)).astype(np.float32)

    tables = [normal(60, dim), normal(2, 3, dim) + np.float32(0.5), normal(2, dim)]
    start = [array for table in tables for array in (table, np.full(table.shape, sums, np.float32))]
    start[1] = np.full(60, sums, np.float32)
    heads, tails = rng.integers(30, size=(1, size + uniform)), rng.integers(30, 60, size=(1, size + uniform))
    if options["comparator"] != "l2":  # whose gradient is undefined where a head meets itself
        tails[0, ::3] = heads[0, ::3]
    relations = rng.integers(3, size=(1, size)) if options["dynamic"] else np.full((1, size), 2)
    offsets = [normal(1, size + uniform) for _ in ("head", "tail")]
    weights = rng.random((1, size), np.float32) * 2
    chunk = Chunk(
        heads,
        tails,
        *offsets,
        relations,
        weights,
        0,
        1,
        OPERATORS.index(options["operator"]),
        0 if from_batch else size,
    )
    config = Settings(**FIXED, **options, lr=lr, relation_lr=lr)
    results = []
    for make in (lambda p: FusedStep(config, p, 1), lambda p: ReferenceStep(config, p, {})):
        parameters = Parameters(*(array.copy() for array in start))
        results.append(
            (make(parameters)(chunk), [after - before for after, before in zip(parameters, start, strict=True)])
        )
    return results


@settings(max_examples=400)
@given(options, shapes, st.integers(0, 1000))
def test_the_fused_gradients_are_those_of_autograd(options, shape, seed):
    check_gradients(options, shape, seed)


@pytest.mark.parametrize("dynamic", [True, False])
@pytest.mark.parametrize("operator", ["linear", "affine"])
def test_a_matrix_operator_is_penalised_as_the_diagonal_one_that_it_equals(operator, dynamic):
    rng, dim = np.random.default_rng(0), 4
    vectors, diagonals = rng.standard_normal((9, dim), np.float32), rng.standard_normal((2, 2, dim), np.float32)
    matrices = np.zeros((2, 2, dim * dim + dim), np.float32)
    on_diagonal = slice(0, dim * dim, dim + 1)
    matrices[..., on_diagonal] = diagonals
    ends, offsets = rng.integers(9, size=(2, 1, 5)), np.zeros((2, 1, 5), np.float32)
    relations, weights = np.array([[1, 0, 1] if dynamic else [1, 1, 1]]), np.zeros((1, 3), np.float32)

    def after_a_step(operator, parameters):
        """The edges weigh nothing, so only the penalty moves anything."""
        tables = [vectors.copy(), parameters.copy(), np.zeros((1, dim), np.float32)]
        sums = [np.ones(9, np.float32), *map(np.ones_like, tables[1:])]
        config = Settings(
            **FIXED, **USUAL | {"operator": operator, "dim": dim, "dynamic": dynamic}, lr=1, relation_lr=1
        )
        step = ReferenceStep(config, Parameters(*(a for pair in zip(tables, sums, strict=True) for a in pair)), {})
        step(Chunk(*ends, *offsets, relations, weights, 0, 0, OPERATORS.index(operator), 0))
        return tables

    ours, true = after_a_step(operator, matrices), after_a_step("diagonal", diagonals)
    assert np.abs(true[0] - vectors).max() > 0.1 and np.abs(true[1] - diagonals).max() > 0.01
    np.testing.assert_allclose(ours[0], true[0], atol=1e-5)
    np.testing.assert_allclose(ours[1][..., on_diagonal], true[1], atol=1e-5)


def check_gradients(options, shape, seed):
    # Under sums this large, an update is minus the gradient itself.
    (loss, fused), (true_loss, reference) = run_both_steps(options, shape, seed, sums=1e16, lr=1e8)
    assert loss == pytest.approx(true_loss, rel=2e-4, abs=1e-4)
    for ours, true in zip(fused[::2], reference[::2], strict=True):
        np.testing.assert_allclose(ours, true, atol=3e-4 * max(1, np.abs(true).max()))


# Adagrad magnifies the rounding left where hundreds of terms cancel, so the largest groups are left to the test above.
@given(options, shapes.filter(lambda shape: shape[1] < 100), st.integers(0, 1000))
def test_both_steps_make_the_same_adagrad_update(options, shape, seed):
    (_, fused), (_, reference) = run_both_steps(options, shape, seed, sums=0.5, lr=0.1)
    for ours, true in zip(fused, reference, strict=True):
        np.testing.assert_allclose(ours, true, atol=1e-3 * max(1, np.abs(true).max()))


@given(options, st.sampled_from(["softmax", "logistic"]), shapes, st.integers(0, 1000))
def test_in_bfloat16_the_gradients_are_those_of_autograd_but_for_rounding(options, loss, shape, seed):
    options = {**options, "comparator": "dot", "loss": loss, "global_embedding": False}  # as where it is chosen
    (loss, fused), _ = run_both_steps({**options, "precision": "bfloat16"}, shape, seed, sums=1e16, lr=1e8)
    (exact_loss, _), (true_loss, reference) = run_both_steps(options, shape, seed, sums=1e16, lr=1e8)
    assert loss == pytest.approx(true_loss, rel=1e-2, abs=1e-2)
    assert loss != exact_loss or not loss  # with no negatives, there is nothing to round
    for ours, true in zip(fused[::2], reference[::2], strict=True):
        np.testing.assert_allclose(ours, true, atol=1e-2 * max(1, np.abs(true).max()))


@pytest.mark.parametrize("gains", [False, True])
def test_bfloat16_is_chosen_only_where_it_is_quicker_and_keeps_the_digits_that_count(gains, monkeypatch):
    monkeypatch.setattr(processor, "GAINS_BY_BFLOAT16", gains)
    usual = Settings(**FIXED, **USUAL, lr=1, relation_lr=1, precision="auto")
    assert choose_precision(usual) == ("bfloat16" if gains else "float32")
    for change in ({"precision": "float32"}, {"comparator": "l2"}, {"global_embedding": True}, {"dim": 16}):
        assert choose_precision(replace(usual, **change)) == "float32"


def run_as_if_cpu_had(features, script, tmp_path):
    environment = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", f"from test_steps import *\n{script}"],
        env={**os.environ, **environment, "PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.mark.process
@pytest.mark.skipif(not processor.has("avx2"), reason="needs an x86 CPU with AVX2")
@pytest.mark.parametrize("features", ["+avx,+avx2,+fma", ""])
def test_the_step_is_right_with_narrower_vectors_too(features, tmp_path):
    script = """
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
quick(given(options, shapes, st.integers(0, 1000))(check_gradients))()"""
    assert run_as_if_cpu_had(features, f"{script}\nprint(processor.LANES)", tmp_path).strip() == (
        "8" if features else "4"
    )


@pytest.mark.process
@pytest.mark.skipif(not processor.has("avx2"), reason="needs an x86 CPU")
def test_a_cpu_that_multiplies_in_bfloat16_gets_that_instruction(tmp_path):
    script = """
from workbench.families.embedding.worker.train.fused import step
from workbench.jit import llvm

def show(*arguments):
    module = llvm.optimise(compiled.source(*arguments))
    print(llvm.target_machine().emit_assembly(module))

compiled, step._train_groups = step._train_groups, show
tables = [np.zeros((1,) * axes, np.float32) for axes in (2, 1, 3, 3, 2, 2)]
FusedStep(Settings(**FIXED, **USUAL, lr=1, relation_lr=1, precision="auto"), Parameters(*tables), 1)
"""
    assert "vdpbf16ps" in run_as_if_cpu_had("+avx512f,+avx512bf16", script, tmp_path)


@pytest.mark.parametrize("pool", [10, 1000])
def test_frequencies_are_shares_of_the_edges(pool):
    assert Frequencies(np.array([3, 3, 5, 7]), pool)[np.array([0, 3, 5, 9])].tolist() == [0, 0.5, 0.25, 0]


@given(st.sampled_from(["affinity", "inside_out", "outside_in", "random"]), st.integers(1, 9), st.integers(0, 99))
def test_every_order_visits_each_filled_bucket_once(order, partitions, seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(3, size=(partitions, partitions))
    visited = bucket_order(order, counts, rng)
    assert sorted(visited) == [tuple(bucket) for bucket in np.argwhere(counts)]
    if "side" in order:
        layers = [min(bucket) for bucket in visited]
        assert layers == sorted(layers, reverse=order == "inside_out")
