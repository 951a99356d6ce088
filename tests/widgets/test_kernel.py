"""Promises that only a real kernel can show."""

import pytest

import workbench as wb
from support import FOREVER, clustered_edges, saved_epoch, until


def test_the_kernel_never_loads_a_heavy_library(kernel):
    kernel.run(f"""
graph = wb.read_edges({clustered_edges()!r}, test=0.05)
run = wb.train(graph, wb.Embedding(dim=8, epochs=2))
display(graph, run)
model = run.result()
display(run, model, model.map(), wb.runs(), wb.widgets.Launcher({{"graph": graph}}))
model.evaluate(), model.vectors(), model.neighbors("n1"), model.predict(head="n1", relation="near"), graph.edges()
model.score([("n1", "near", "n5")]), model.export("model"), run.to_html("run.html")
wb.load(wb.save("a.h5", {{"x": [1, 2]}}))["x"][:]
""")
    assert any(
        "<img" in m["content"].get("data", {}).get("text/html", "")
        for m in kernel.messages
        if "display" in m["msg_type"]
    )
    assert kernel.run("import sys; print({'torch', 'h5py', 'numba', 'umap'} & sys.modules.keys())") == "set()"


@pytest.mark.spine
def test_a_run_outlives_an_interrupt_and_a_restart_of_its_kernel(kernel):
    kernel.run(
        f"run = wb.train(wb.read_edges({clustered_edges()!r}), wb.Embedding(dim=8, epochs=400), name='long', threads=1)"
    )
    run = wb.attach("long")
    kernel.client.execute("run.wait()")
    until(lambda: saved_epoch(run))
    pid = run.pid
    kernel.manager.interrupt_kernel()
    kernel.restart()
    assert run.status == "running"
    kernel.run("import workbench as wb; run = wb.attach('long'); model = await run")
    assert (
        kernel.run("print(run.status, run.pid, list(run.history['epoch']) == list(range(1, 401)))")
        == f"finished {pid} True"
    )


@pytest.mark.slow
def test_displaying_again_and_again_leaks_nothing(kernel):
    kernel.run(f"""
import threading, time, ipywidgets, psutil
run = wb.train(wb.read_edges({clustered_edges()!r}), wb.Embedding(dim=8, epochs={FOREVER}), threads=1)
display(run)
while len(run.history) < 3 or not list(run.path.parent.parent.glob("jobs/*")):
    time.sleep(0.2)
time.sleep(5)
def census():
    jobs = list(run.path.parent.parent.glob("jobs/*"))
    return threading.active_count(), len(jobs), len(ipywidgets.widgets.widget._instances)
before = census()
for _ in range(30):
    display(run, wb.attach(run.id))
""")
    assert kernel.run("time.sleep(2); print(census() == before or (census(), before))") == "True"


def test_a_cell_runs_in_a_worker(kernel):
    kernel.run("import os\nimport numpy as np\nx, hidden = np.arange(4), 1")
    assert (
        kernel.run("%%worker -i x -o y,pid --memory 1GB\nprint('hello')\ny, pid = np.square(x), os.getpid()") == "hello"
    )
    assert kernel.run("print(y.tolist(), pid != os.getpid())") == "[0, 1, 4, 9] True"
    for cell, message in (
        ("%%worker -o y\ny = eval('HIDDEN'.lower())", "add -i hidden"),
        ("%%worker -i absent\npass", "no such variable"),
    ):
        with pytest.raises(AssertionError, match=message):
            kernel.run(cell)


def test_a_spawned_dataloader_works_on_a_dataset_from_a_cell(kernel):
    printed = kernel.run("""
class Squares:
    def __len__(self): return 10
    def __getitem__(self, index): return index**2

def total(method):
    from torch.utils.data import DataLoader
    return sum(DataLoader(Squares(), 3, num_workers=2, multiprocessing_context=method, collate_fn=lambda b: sum(b)))

print([wb.submit(total, method).result() for method in ("spawn", "fork")])
""")
    assert printed == "[285, 285]"


def test_a_box_without_a_view_displays_as_it_always_did(kernel):
    kernel.run("import ipywidgets; wb.widgets.Curves([]); ipywidgets.HBox([ipywidgets.Label('mine')])")
    shown = [m["content"]["data"] for m in kernel.messages if m["msg_type"] in ("display_data", "execute_result")]
    assert [sorted(data) for data in shown] == [["application/vnd.jupyter.widget-view+json", "text/plain"]]


def test_a_widgets_message_gets_exactly_one_idle_status_during_an_await_and_after(kernel, tmp_path):
    comm = kernel.run("import ipywidgets, os, time; slider = ipywidgets.IntSlider(); print(slider.model_id)")
    waiting = "[time.sleep(0.1) for _ in iter(lambda: os.path.exists('go'), True)]"
    cell, statuses = kernel.client.execute(f"await wb.submit(lambda: {waiting})"), []

    def read_until_idle(wanted):
        while (wanted, "idle") not in statuses:
            if (message := kernel.client.get_iopub_msg(timeout=30))["msg_type"] == "status":
                statuses.append((message["parent_header"].get("msg_id"), message["content"]["execution_state"]))

    def move_slider(value):
        data = {"method": "update", "state": {"value": value}, "buffer_paths": []}
        kernel.client.shell_channel.send(
            message := kernel.client.session.msg("comm_msg", {"comm_id": comm, "data": data})
        )
        read_until_idle(message["header"]["msg_id"])

    until(wb.runs)
    for value in (1, 2, 3):
        move_slider(value)
    (tmp_path / "go").touch()
    read_until_idle(cell)
    assert statuses[-2:] == [(cell, "busy"), (cell, "idle")]
    for value in (4, 5):
        move_slider(value)
    idle = [parent for parent, state in statuses if state == "idle"]
    assert len(idle) == len(set(idle)) == 6 and kernel.run("print(slider.value)") == "5"
