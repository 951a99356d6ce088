"""Libraries that another thread is in the middle of importing."""

import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest
from scipy import sparse

from workbench.loaded import is_instance, is_sparse


@pytest.mark.parametrize("library", ["networkx", "scipy.sparse", "polars", "datasets"])
def test_edges_are_read_while_a_library_has_no_classes_yet(library, monkeypatch):
    from workbench.graphs import in_memory
    from workbench.io import staging

    monkeypatch.setitem(sys.modules, library, ModuleType(library))
    edges = [("a", "b"), ("b", "c")]
    assert not (in_memory.is_networkx(edges) or is_sparse(edges) or staging._is_lazy_frame(edges))


def test_a_list_is_no_array_while_numpy_has_no_classes_yet(monkeypatch):
    from workbench.graphs.in_memory import sparse_if_adjacency

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "numpy", ModuleType("numpy"))
        assert sparse_if_adjacency([("a", "b")], is_declared=False) == [("a", "b")]


def test_values_of_an_imported_library_are_recognised():
    assert is_instance(np.eye(2), "numpy", "ndarray")
    assert is_sparse(sparse.csr_array(np.eye(2))) and is_sparse(sparse.coo_matrix(np.eye(2)))
    assert not is_sparse(np.eye(2))


@pytest.mark.process
def test_an_import_of_the_package_that_failed_can_be_tried_again():
    code = "import sys, workbench; del sys.modules['workbench']; import workbench; print(callable(workbench.runs))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True\n"
