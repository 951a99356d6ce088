"""`%%worker` on cells as people have them, in a real kernel."""

import base64
import sys
import threading
import time

import pytest

import workbench as wb


def outputs(kernel):
    """What the last cell showed after its dashboard: each text, and the main media type of each display."""
    for message in kernel.messages:
        data = message["content"].get("data", {})
        if message["msg_type"] == "stream":
            yield message["content"]["text"]
        elif "image/png" in data:
            assert base64.b64decode(data["image/png"]).startswith(b"\x89PNG")
            yield f"<{message['msg_type']} of a figure>"
        elif "<table" in data.get("text/html", "") and "wb-still" not in data["text/html"]:
            yield "<a table>"


def test_figures_and_displays_come_in_their_order_and_stay_with_the_run(kernel, tmp_path):
    kernel.run("import matplotlib.pyplot as plt, pandas as pd\nfrom IPython.display import clear_output")
    kernel.run("""%%worker
%matplotlib inline
print("first")
plt.plot([1, 2]); plt.show(); plt.savefig("kept.png")
print("second")
display(pd.DataFrame({"a": [1]}))
plt.hist([1, 2])
pd.DataFrame({"b": [2]})""")
    figure = "<display_data of a figure>"
    assert "".join(outputs(kernel)) == f"first\n{figure}second\n<a table><a table>{figure}"
    assert (tmp_path / "kept.png").stat().st_size > 8000  # an empty one has a third of that
    assert wb.attach("cell").to_html(tmp_path / "report.html").read_text().count("data:image/png") == 2

    kernel.run("""%%worker
import time
for epoch in range(3):
    clear_output(wait=True); plt.plot([0, epoch]); plt.show(); time.sleep(0.4)""")
    assert list(outputs(kernel)) == [figure, *["<update_display_data of a figure>"] * 2]

    with pytest.raises(AssertionError, match="Line 2, !ls, needs the kernel"):
        kernel.run("%%worker\n!ls")
    with pytest.raises(AssertionError, match="NameError: name 'a' is not defined"):
        kernel.run("%%worker\nprint('before')\nprint(a)")
    assert list(outputs(kernel)) == ["before\n"]


TRAINING = """import pathlib, time, torch
class Scaled(torch.nn.Linear):
    def forward(self, x):
        return SCALE * super().forward(x)
SCALE, net, steps = 1, Scaled(2, 1), 0
opt, start, alias = torch.optim.SGD(net.parameters(), lr=0.1), net.bias.item(), net
def step():
    global steps
    opt.zero_grad(); net(torch.ones(2)).sum().backward(); opt.step()
    steps += 1"""
WAITING = """%%worker
step(); step()
pathlib.Path("trained").touch()
while not pathlib.Path("go on").exists():
    time.sleep(0.05)
step()"""
PROGRESS = "print(round(start - net.bias.item(), 3), steps, opt.param_groups[0]['params'][1] is net.bias)"


def when_trained(folder, action):
    """Start a thread that acts once the cell has taken its first steps."""

    def wait_and_act():
        deadline = time.monotonic() + 150
        while not (folder / "trained").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        action()

    threading.Thread(target=wait_and_act, daemon=True).start()


def last_line(caught):
    return str(caught.value).splitlines()[-1]


def test_an_error_leaves_the_variables_as_the_cell_left_them_and_a_restart_does_not_lose_them(kernel):
    kernel.run(TRAINING)
    with pytest.raises(AssertionError, match="as the cell left them") as caught:
        kernel.run("%%worker\nstep(); step(); half_done = True\nnet.scoer")
    assert kernel.run(PROGRESS) == "0.2 2 True" and kernel.run("print(half_done, alias is net)") == "True True"
    kernel.run("step()")
    assert "already has" in kernel.run(last_line(caught)) and kernel.run(PROGRESS) == "0.3 3 True"

    kernel.run("copies = wb.attach('cell').variables(); SCALE = 0")
    assert kernel.run("print(copies['net'] is net, copies['steps'], net(torch.ones(2)).item() == 0)") == "False 2 True"

    kernel.restart()
    kernel.run("import workbench as wb; SCALE = 1.0")
    kernel.run(last_line(caught))
    assert kernel.run("step(); print(steps, half_done, opt.param_groups[0]['params'][1] is net.bias)") == "3 True True"
    assert kernel.run("print(SCALE)") == "1.0"  # the cell only read it, so what was set since stays


def test_a_stop_keeps_all_that_the_cell_has_done(kernel, tmp_path):
    kernel.run(TRAINING)
    when_trained(tmp_path, lambda: wb.attach("cell").stop())
    with pytest.raises(AssertionError, match="stopped before its end"):
        kernel.run(WAITING)
    assert wb.attach("cell").status == "stopped" and kernel.run(PROGRESS) == "0.2 2 True"


def test_an_interrupt_leaves_the_run_going_and_says_how_to_stop_it_or_get_its_variables(kernel, tmp_path):
    kernel.run(TRAINING)
    when_trained(tmp_path, kernel.manager.interrupt_kernel)
    with pytest.raises(AssertionError, match=r"The run goes on.*\.stop\(\)") as caught:
        kernel.run(WAITING)
    assert wb.attach("cell").status == "running" and kernel.run(PROGRESS) == "0.0 0 True"
    (tmp_path / "go on").touch()
    kernel.run(last_line(caught))
    assert kernel.run(PROGRESS) == "0.3 3 True" and kernel.run("print(alias is net)") == "True"


def test_flags_add_inputs_and_limit_the_new_variables(kernel):
    kernel.run("hidden, known, history = 5, 0, []")
    with pytest.raises(AssertionError, match="add -i hidden"):
        kernel.run("%%worker\nglobals()['HIDDEN'.lower()]")
    kernel.run("""%%worker -i hidden -o double
import math
FACTOR, known, scratch = 2, eval('HIDDEN'.lower()), 9
history.append(1)
def double(x): return math.floor(FACTOR * x)""")
    assert kernel.run("print(double(known), history, 'scratch' in dir())") == "10 [1] False"
    assert wb.attach("cell").variables()["scratch"] == 9

    with pytest.raises(AssertionError, match=r"-o names modle.*Did you mean 'model'"):
        kernel.run("%%worker -o modle\nmodel = 1")
    with pytest.raises(AssertionError, match="-o names best, and the cell did not set it"):
        kernel.run("%%worker -o best\nscore = 7\nif score > 9: best = score")
    assert wb.attach("cell").variables() == {"score": 7}


def test_what_cannot_travel_is_named_and_leaves_no_stale_value(kernel):
    kernel.run("import sqlite3, threading\ndb = sqlite3.connect(':memory:')\ndef log(): db.commit()")
    with pytest.raises(AssertionError, match=r"uses db, which is a sqlite3.Connection.*Nothing was started"):
        kernel.run("%%worker\nlog()")
    assert not wb.runs()

    kernel.run("batches, state = 'stale', {'best': 0}\nwith open('notes.txt', 'w') as file: pass")
    said = kernel.run("""%%worker
batches = (n for n in range(3))
state.update(best=1, lock=threading.Lock())
with open('notes.txt') as file: pass""")
    assert "batches did not come back, and is not defined: it is a generator" in said and "a _thread.lock" in said
    assert kernel.run("print('batches' in dir(), state['best'], file.closed, file.name)") == "False 1 True notes.txt"
    with pytest.raises(AssertionError, match="cannot travel between the kernel and a worker"):
        kernel.run("state['lock'].acquire()")


def test_large_inputs_are_stored_once_and_only_changed_ones_travel_back(kernel):
    kernel.run("import numpy as np\nkept, changed = np.arange(2**20), np.zeros(2**18)")
    for _ in range(2):
        kernel.run("%%worker\nchanged += kept[1]")
    assert kernel.run("print(changed.mean())") == "2.0"
    run = wb.attach("cell")
    sent = {path.stat().st_size: path.stat().st_nlink for path in run.path.glob("inputs/variables/block-*")}
    assert sent[2**23] == 2 and [path.stat().st_size for path in run.path.glob("attempts/*/changes/block-*")] == [2**21]


def test_arrays_that_the_kernel_has_no_room_for_stay_on_disk(kernel):
    kernel.run("import numpy as np, workbench.functions.results as results\nresults._available_bytes = lambda: 2**22")
    assert "mapped from the run's folder" in kernel.run("%%worker\nhuge = np.ones(2**21)")
    assert kernel.run("print(huge.sum() == 2**21)") == "True"


def test_the_magic_works_under_another_and_a_cell_may_await(kernel):
    kernel.run("import asyncio")
    kernel.run("%%time\n%%worker\nfirst = await asyncio.sleep(0, 1)")
    kernel.run("%%capture\n%%worker\nsecond = first + 1")
    assert kernel.run("print(first, second)") == "1 2"


def test_a_seeded_notebook_draws_what_it_would_without_the_worker(kernel):
    seeding = "import random, numpy as np, torch\nrandom.seed(1); np.random.seed(1); torch.manual_seed(1);"
    drawing = "print(random.random(), np.random.normal(), torch.rand(1).item())"
    kernel.run(seeding)
    expected = [kernel.run(drawing) for _ in range(2)]
    kernel.run(seeding)
    assert [kernel.run(f"%%worker\n{drawing}"), kernel.run(drawing)] == expected


def test_a_syntax_error_shows_only_the_cells_line_and_an_indented_cell_runs(kernel):
    with pytest.raises(AssertionError, match="SyntaxError") as caught:
        kernel.run("%%worker\nx = = 1")
    assert "x = = 1" in str(caught.value) and "magic.py" not in str(caught.value)
    assert kernel.run("%%worker\n    x = 1\n    print(x + 1)") == "2"


def test_a_widget_is_refused_with_a_line_that_gets_its_value(kernel):
    kernel.run("import ipywidgets\nrate = ipywidgets.FloatSlider(0.5)")
    with pytest.raises(AssertionError, match=r"`rate_value = rate\.value`"):
        kernel.run("%%worker\nprint(rate.value)")


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="itertools cannot be pickled any more")
def test_a_cycle_keeps_its_place(kernel):
    kernel.run("import itertools\nbatches = itertools.cycle('abcde')")
    for count, following in ((1, "b"), (5, "c"), (1, "e")):
        kernel.run(f"%%worker\nfor _ in range({count}): next(batches)")
        assert kernel.run("print(next(batches))") == following
