"""Every family's trainer can be paused, looked at, and given another rate."""

import numpy as np
import pytest

import workbench as wb
from support import clustered_edges, until

pytestmark = pytest.mark.process
ENDLESS = {"epochs": 10**5, "patience": 10**5, "seed": 1}


@pytest.mark.parametrize("model", ["complex", "deepwalk"])
def test_an_embedding_is_still_while_paused_and_keeps_its_new_rate(model):
    graph = wb.read_edges(clustered_edges(), valid=0.05)
    run = wb.train(graph, wb.Embedding(model=model, dim=8, lr=0.1, **ENDLESS), threads=2)
    until(lambda: len(run.history) > 1)

    before, rows = run.pause().eval("vectors"), len(run.history)
    with pytest.raises(wb.WorkbenchError, match="cannot be assigned"):
        run.eval("epoch = 0")
    assert run.wait(timeout=0.3).status == "paused" and len(run.history) == rows
    np.testing.assert_array_equal(run.eval("vectors"), before)

    run.resume(lr=1e-9)
    until(lambda: len(run.history) > rows + 2)
    np.testing.assert_allclose(run.pause().eval("vectors"), before, atol=1e-4)
    assert run.settings["lr"] == 1e-9

    run.stop().resume(epochs=len(run.history) + 1).wait()
    assert run.status == "finished" and run.settings["lr"] == 1e-9


def test_a_pause_changes_no_bit_of_an_embedding(graph):
    spec = wb.Embedding(dim=8, epochs=30, patience=30, seed=1)
    paused = wb.train(graph, spec, threads=1).pause()
    paused.eval("np.random.rand()")

    plain = wb.train(graph, spec, threads=1).result()

    np.testing.assert_array_equal(paused.resume().result().vectors(), plain.vectors())
