"""Answers reach the kernel intact, take the memory that was estimated, and work with many files open."""

import json
import os
import resource
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import workbench as wb
from workbench.jobs import answers, queries
from workbench.jobs.calls import Matrix

ROWS = 20_000
NAMES = [f"name-{n}" for n in range(ROWS)]
POOLS = []  # a pool must outlive its buffers
ANSWERS = {
    "vectors": Matrix(np.ones((ROWS, 32), np.float32), pa.table({"name": NAMES}), list(range(32))),
    "typed vectors": Matrix(np.ones((ROWS, 2), np.float32), pa.table({"type": ["t"] * ROWS, "name": NAMES}), [0, 1]),
    "long names": pa.table({"name": [name * 30 for name in NAMES], "score": np.ones(ROWS)}),
    "repeated names": pa.table({"name": [NAMES[n % 50] * 30 for n in range(ROWS)], "score": np.ones(ROWS)}),
    "wide characters": pa.table({"name": [name * 5 + "🙂" for name in NAMES]}),
}


def carried(packed):
    payload = bytearray().join(bytes(part) for part in packed.parts)
    return json.loads(json.dumps(packed.message)), memoryview(payload)


@pytest.mark.parametrize("kind", ANSWERS)
def test_the_guard_counts_about_what_an_answer_takes(kind):
    packed = answers.pack(ANSWERS[kind], answers.text_storage())
    message, payload = carried(packed)
    answers.unpack_frame(message, payload)  # so that imports are not measured
    pool, usual_pool = pa.proxy_memory_pool(pa.default_memory_pool()), pa.default_memory_pool()
    POOLS.append(pool)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    try:
        answers.unpack_frame(message, payload)
        taken = len(payload) + tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual_pool)
    assert 0.8 * taken < packed.kernel_bytes < 2 * taken


@pytest.mark.parametrize("rows", [slice(None), slice(0)])
def test_a_table_arrives_as_arrow_would_convert_it(rows):
    columns = {"a": ["x", None, "é", "x"], "n": [1, 2, 3, 4], "c": pa.array(list("abab")).dictionary_encode()}
    table = pa.concat_tables([pa.table(columns)] * 2)[rows]
    frame = answers.unpack_frame(*carried(answers.pack(table, answers.text_storage())))
    pd.testing.assert_frame_equal(frame, table.to_pandas(), check_categorical=bool(len(table)))


def test_vectors_are_not_copied_in_the_kernel_and_can_be_changed():
    message, payload = carried(answers.pack(ANSWERS["vectors"], answers.text_storage()))
    frame = answers.unpack_frame(message, payload)
    frame.iloc[0, 0] = 2
    assert np.shares_memory(frame.to_numpy(), np.frombuffer(payload, np.uint8))


def test_vectors_whose_names_would_not_fit_are_refused(monkeypatch):
    model = wb.read_vectors(np.ones((ROWS, 2)), names=[name * 30 for name in NAMES])
    monkeypatch.setattr(queries, "room", lambda: 2**21)
    with pytest.raises(wb.InputError, match="the kernel can safely hold"):
        model.vectors()
    assert model.vectors([NAMES[1] * 30]).shape == (1, 2)
    assert model.vectors([]).shape == (0, 2)


@pytest.mark.process
def test_a_slice_that_repeats_rows_is_counted_as_it_comes_out(tmp_path, monkeypatch):
    array = wb.load(wb.save(tmp_path / "x.h5", {"x": np.ones((2, 1000))}))["x"]
    monkeypatch.setattr(queries, "room", lambda: 2**20)
    with pytest.raises(wb.InputError, match="cannot safely hold"):
        array[[0] * 1000]


@pytest.mark.process
def test_queries_work_with_over_1024_files_open(model):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    queries.worker.close()
    descriptors = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
    try:
        assert len(model.neighbors("n1", k=3)) == 3
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
