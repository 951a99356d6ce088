"""When compiled code is reused, compiled again, and removed."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import pytest

from workbench.jit import cache, processor, progress
from workbench.jit.compiling import Compiled

HELPERS = """
from functools import cache
from typing import NamedTuple

from workbench.jit.control import kernel

OFFSETS = {"first": (1, 2)}


class Pair(NamedTuple):
    left: float
    right: float

    def difference(self):
        return self.left - self.right


@cache
def factor(base=3):
    return base


@kernel
def shifted(x):
    return x + OFFSETS["first"][1]
"""
MAIN = """
import helpers
from helpers import shifted

SCALE = 10
UNUSED = 0


def unrelated():
    return "before"


def function(pair):
    scaled = pair.difference() * SCALE
    return shifted(scaled) * helpers.factor()
"""
RESULT = ((5 - 1) * 10 + 2) * 3


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def start(monkeypatch):
    """Return a function that runs the program above, with an edit, as a new process would.

    That returns the program's result, and whether it was "loaded", only "traced", or "compiled".
    """
    steps = []
    source = Compiled.source
    monkeypatch.setattr(Compiled, "source", lambda *arguments: steps.append("traced") or source(*arguments))
    monkeypatch.setattr(progress, "listeners", [lambda what, share: steps.append("compiled")])

    def run(old="", new=""):
        assert old in HELPERS + MAIN
        for name, text in [("helpers", HELPERS), ("main", MAIN)]:
            monkeypatch.setitem(sys.modules, name, ModuleType(name))
            exec(text.replace(old, new), vars(sys.modules[name]))
        steps[:] = ["loaded"]
        result = Compiled(sys.modules["main"].function, "a test")(sys.modules["helpers"].Pair(5.0, 1.0))
        return result, steps[-1]

    return run


def test_a_warm_start_neither_traces_nor_compiles(start):
    assert [start(), start()] == [(RESULT, "compiled"), (RESULT, "loaded")]


@pytest.mark.parametrize(
    "edit", [('"before"', '"after"'), ("UNUSED = 0", "UNUSED = 1"), ("\nSCALE", "\n# more\nSCALE")]
)
def test_an_edit_elsewhere_costs_nothing(start, edit):
    start()
    assert start(*edit) == (RESULT, "loaded")


def test_an_edit_that_leaves_the_instructions_alone_costs_one_trace(start):
    start()
    assert [start("scaled", "product"), start("scaled", "product")] == [(RESULT, "traced"), (RESULT, "loaded")]


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        pytest.param("* SCALE", "+ SCALE", 48, id="the function"),
        pytest.param("SCALE = 10", "SCALE = 20", 246, id="a constant"),
        pytest.param("x + OFFSETS", "x - OFFSETS", 114, id="a kernel"),
        pytest.param("(1, 2)", "(1, 3)", 129, id="a constant of the kernel"),
        pytest.param("return base", "return -base", -126, id="a cached function in another module"),
        pytest.param("base=3", "base=4", 168, id="a default"),
        pytest.param("self.left - ", "self.left + ", 186, id="a method of an argument"),
        pytest.param("left: float\n    right", "right: float\n    left", -114, id="the order of an argument's fields"),
    ],
)
def test_an_edit_to_anything_that_the_function_uses_compiles_it_again(start, old, new, result):
    start()
    assert start(old, new) == (result, "compiled")


def test_an_edit_to_the_compiler_or_another_cpu_compiles_it_again(start, monkeypatch):
    start()
    monkeypatch.setattr("workbench.jit.values.FAST_MATH", ())
    assert start() == (RESULT, "compiled")
    monkeypatch.setattr(processor, "NAME", "generic" if processor.NAME != "generic" else "")
    assert start() == (RESULT, "compiled")


@pytest.mark.parametrize("hidden", ["from helpers import factor", "LOCK"])
def test_a_function_that_cannot_be_fingerprinted_is_traced_at_every_start(start, hidden):
    edit = "def function(pair):", f"import threading\nLOCK = threading.Lock()\ndef function(pair):\n    {hidden}"
    assert [start(*edit), start(*edit)] == [(RESULT, "compiled"), (RESULT, "traced")]


def test_two_versions_share_a_folder(start):
    other_version = "SCALE = 10", "SCALE = 20"
    start()
    start(*other_version)
    assert [start(), start(*other_version)] == [(RESULT, "loaded"), (246, "loaded")]


def test_damaged_code_is_replaced(start, folder):
    start()
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    assert [start(), start()] == [(RESULT, "compiled"), (RESULT, "loaded")]


def make_old(paths):
    long_ago = time.time() - cache.STALE_AFTER_SECONDS - 60
    for path in paths:
        os.utime(path, (long_ago, long_ago))


def test_code_that_nobody_has_read_for_a_month_is_removed_and_nothing_else(start, folder):
    start("SCALE = 10", "SCALE = 20")
    abandoned = list(folder.iterdir())
    start()
    not_ours = [folder / "notes.bin", folder / f"weights-{'0' * cache.KEY_DIGITS}.bin"]
    for path in not_ours:
        path.write_text("a file of the user's")
    make_old(folder.iterdir())
    start()  # old, but still in use

    start("SCALE = 10", "SCALE = 30")

    assert abandoned and not any(path.exists() for path in abandoned)
    assert all(path.exists() for path in not_ours)
    assert start() == (RESULT, "loaded")


def test_code_that_is_running_does_not_need_its_file(folder):
    compiled = Compiled(lambda x: x * 2, "a test")
    compiled(1.0)
    for path in folder.iterdir():
        path.unlink()
    assert compiled(2.0) == 4


def test_writers_that_race_and_remove_stale_code_leave_a_whole_file(folder):
    stale = [cache.path_for("old", str(number)) for number in range(20)]
    for path in stale:
        cache.write(path, b"old code")
    make_old(stale)
    path, code, barrier = cache.path_for("new", "source"), b"code" * 10_000, threading.Barrier(4)

    def write_and_read(_):
        barrier.wait()
        cache.write(path, code)
        return cache.read(path)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(write_and_read, range(4))) == [code] * 4
    assert list(folder.iterdir()) == [path]
