"""Inside a worker, the notebook's code works as it does in the kernel."""

import sys
import threading

import pytest

import workbench as wb

CLASSES = """
import io, pickle
SCALE = 1
class Inner:
    def scale(self):
        return SCALE
class Holder:  # keeps a pickle of its own, as skorch's networks do
    def __init__(self):
        self.kind, self.inner = Inner, Inner()
    def __getstate__(self):
        return self.kind, pickle.dumps(self.inner)
    def __setstate__(self, state):
        self.kind, self.inner = state[0], pickle.loads(state[1])
class Unmentioned:
    def scale(self):
        return SCALE
def fit(holder, saved, fails=False):
    global SCALE
    SCALE = 3
    made = Holder()
    assert not fails
    return made, pickle.dumps(holder.inner), pickle.loads(saved).scale()
"""


@pytest.mark.kernel
def test_the_notebooks_classes_are_found_by_name_and_stay_the_kernels(kernel):
    kernel.run(CLASSES)
    kernel.run("saved = pickle.dumps(Unmentioned()); failed = wb.submit(fit, Holder(), saved, True)")
    kernel.run("made, pickled, scale = wb.submit(fit, Holder(), saved).result(); kept = failed.variables()['made']")
    kernel.run("SCALE = 10; instances = [made.inner, kept.inner, pickle.loads(pickled), Inner()]")
    assert kernel.run("print(scale, {(type(x) is Inner, x.scale()) for x in instances})") == "3 {(True, 10)}"

    kernel.run("old = Inner()\nclass Inner: version = 2")
    kernel.run("def trial(x): return pickle.loads(pickle.dumps(Inner())).version + old.scale() + x")
    assert kernel.run("print(wb.sweep(trial, grid={'x': [1]}, minimize='result').result())").endswith("13")


POOLS = """
import multiprocessing, threading
offset, lock = 0, threading.Lock()
class Box:
    def __init__(self, value):
        self.value = value
def prepare(value):
    global offset, lock
    offset, lock = value, threading.Lock()
def shifted(box):
    with lock:
        return Box(box.value + offset)
def fit():
    found = []
    for method in ("fork", "spawn", "fork"):
        with multiprocessing.get_context(method).Pool(1, initializer=prepare, initargs=(100,)) as pool:
            found += [box.value for box in pool.map(shifted, [Box(1), Box(2)]) if type(box) is Box]
    return found
"""


@pytest.mark.kernel
@pytest.mark.skipif(sys.platform == "win32", reason="it cannot fork")
def test_the_tasks_of_a_pool_see_what_its_initializer_set(kernel):
    kernel.run(f"%%worker\n{POOLS}\nin_cell = fit()")
    kernel.run(f"{POOLS}\nlock = None\nsubmitted = wb.submit(fit).result()")
    assert kernel.run("print(in_cell == submitted == [101, 102] * 3)") == "True"


@pytest.mark.kernel
def test_a_cell_that_exits_with_zero_has_finished(kernel):
    kernel.run("%%worker\nimport sys\nx = 1\nsys.exit(0)\nx = 2")
    assert kernel.run("print(x, wb.attach('cell').status)") == "1 finished"


@pytest.mark.process
def test_prompts_are_explained_and_exit_codes_count(monkeypatch):
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)

    def debugged(size=3):
        breakpoint()

    asking, debugging = wb.submit(lambda: input("Sure?")), wb.submit(debugged)
    assert "has no keyboard" in asking.wait().diagnosis.message
    assert "cannot open a debugger" in debugging.wait().diagnosis.message and debugging.variables() == {"size": 3}
    assert wb.submit(sys.exit, 0).result() is None
    assert "SystemExit: 3" in wb.submit(sys.exit, 3).wait().diagnosis.message


@pytest.mark.process
def test_one_output_that_cannot_be_pickled_loses_no_other():
    run = wb.submit(lambda: {"loss": 1, "more": [2, threading.Lock()], "many": [threading.Lock(), *range(200)]}).wait()
    assert "It had returned" in run.diagnosis.message and "variables()" in run.diagnosis.message
    with pytest.warns(UserWarning, match=r"more\[1\] \(it cannot be pickled"):
        kept = run.variables()
    assert (kept["loss"], kept["more[0]"], kept["many"][1:]) == (1, 2, list(range(200)))


@pytest.mark.process
def test_a_result_that_passes_the_memory_cap_keeps_its_small_parts():
    def fit():
        return {"loss": 0.5, "text": "é" * 250_000_000}  # pickling makes a copy of twice its size

    run = wb.submit(fit, memory="500MB").wait()
    assert run.diagnosis.cause == "out_of_memory" and "It had returned" in run.diagnosis.message
    with pytest.warns(UserWarning, match="Left out: text"):
        assert run.variables() == {"loss": 0.5}
