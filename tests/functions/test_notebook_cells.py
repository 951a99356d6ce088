"""`%%worker` on cells as people have them, in a real kernel."""

import base64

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
    kernel.run("a, b = 1, 2")
    with pytest.raises(AssertionError, match="add -i a b"):
        kernel.run("%%worker\nprint('before')\nprint(a + b)")
    assert list(outputs(kernel)) == ["before\n"]


def test_a_cell_trains_each_time_and_loses_no_model(kernel):
    kernel.run("import torch\nnet = torch.nn.Linear(2, 1); opt = torch.optim.SGD(net.parameters(), lr=0.1)")
    kernel.run("other, start = torch.optim.SGD(net.parameters()), net.bias.item()")
    step = "opt.zero_grad(); net(torch.ones(2)).sum().backward(); opt.step()"
    said = kernel.run(f"%%worker -i net -i opt -o net\n{step}")
    assert "opt came back too" in said and "other still has the weights from before" in said
    kernel.run(f"%%worker -i net -i opt -o net\n{step}")
    assert kernel.run("print(round(start - net.bias.item(), 3))") == "0.2"
    said = kernel.run(f"%%worker -i net opt\n{step}")
    assert said.startswith("net, opt stayed in the worker")
    kernel.run(said.partition("it: ")[2])
    assert (
        kernel.run("print(round(start - net.bias.item(), 3), opt.param_groups[0]['params'][1] is net.bias)")
        == "0.3 True"
    )


def test_a_cell_shares_its_variables_with_the_functions_that_it_is_given(kernel):
    kernel.run("""import torch
net, steps, losses = torch.nn.Linear(2, 1), 0, []
opt, start = torch.optim.SGD(net.parameters(), lr=0.1), net.bias.item()
plan = torch.optim.lr_scheduler.StepLR(opt, 100)
def step():
    global steps
    opt.zero_grad(); net(torch.ones(2)).sum().backward(); opt.step()
    steps += 1; losses.append(0.5)""")
    said = kernel.run("%%worker -i step plan -o net steps\nstep(); plan.step()")
    assert "came back too" in said and "losses stayed in the worker" in said and "overridden" not in said
    assert kernel.run("step(); print(round(start - net.bias.item(), 3), steps, plan.optimizer is opt)") == "0.2 2 True"
    kernel.run(kernel.run("%%worker -i step\nstep()").partition("it: ")[2])
    assert kernel.run("print(round(start - net.bias.item(), 3), len(losses))") == "0.3 2"

    said = kernel.run("%%worker\nfolds = [torch.nn.Linear(1, 1) for _ in range(3)]\nloss = torch.nn.MSELoss()")
    assert said.startswith("folds stayed in the worker")
    with pytest.raises(AssertionError, match=r"-o names modle.*Did you mean 'model'"):
        kernel.run("%%worker -o modle\nmodel = 1")
    with pytest.raises(AssertionError, match="-o names best, and the cell did not set it"):
        kernel.run("%%worker -o best\nscore = 7\nif score > 9: best = score")
    assert wb.attach("cell").variables() == {"score": 7}


def test_a_seeded_notebook_draws_what_it_would_without_the_worker(kernel):
    seeding = "import random, numpy as np, torch\nrandom.seed(1); np.random.seed(1); torch.manual_seed(1);"
    drawing = "print(random.random(), np.random.normal(), torch.rand(1).item())"
    kernel.run(seeding)
    expected = [kernel.run(drawing) for _ in range(2)]
    kernel.run(seeding)
    assert [kernel.run(f"%%worker\n{drawing}"), kernel.run(drawing)] == expected
