"""The heat maps of layers and the profile show what the worker has written, and need no kernel for it."""

import json
import re

import pytest
from playwright.sync_api import expect

from workbench.jobs.folder import JobFolder
from workbench_widgets.runs import layers

HOSTILE = "<img src=x onerror=window.hacked=1>"
CELL = f"""
import time
import workbench as wb


def fit():
    import torch

    model = torch.nn.ModuleDict({{"{HOSTILE.replace(".", "_")}": torch.nn.Linear(4, 8), "head": torch.nn.Linear(8, 1)}})
    first, head = model.values()
    torch.nn.init.constant_(first.bias[:4], -50)
    torch.nn.init.constant_(first.bias[4:], 5)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    for _ in range(40):
        optimizer.zero_grad()
        head(first(torch.randn(32, 4)).relu()).square().mean().backward()
        optimizer.step()
    time.sleep(1)  # {HOSTILE}


run = wb.submit(fit, threads=1).wait()
run
"""


def test_of_thousands_of_layers_the_extreme_ones_are_shown(tmp_path):
    attempt = JobFolder(tmp_path).attempt(1)
    attempt.path.mkdir(parents=True)
    norms = [1.0] * 3000
    norms[1234], norms[5], norms[0] = 1e6, 0.0, float("nan")
    names = [f"net.{number}" for number in range(3000)]
    columns = {"layer": names, "gradient_norm": norms, "update_ratio": [1e-3] * 3000, "dead_share": [None] * 3000}
    samples = [{"kind": "layers", "step": step, "seconds": step, **columns} for step in range(1, 6)]
    attempt.layers.write_text("".join(f"{json.dumps(sample)}\n" for sample in samples) + '{"kind": "layers"}\n{"ki')

    page = layers.heat_maps(attempt.job)

    shown = re.findall("<bdi>(.*?)</bdi>", page)
    assert len(shown) <= layers.MOST_LAYERS
    assert {"net.0", "net.5", "net.1234", "net.2999"} <= set(shown)
    assert "step 5: 1.0e+06" in page
    assert "Dead units" not in page


@pytest.mark.slow
def test_values_show_on_hover_while_the_kernel_is_busy(notebook):
    book = notebook(CELL, "time.sleep(600)")
    view = book.run(0)
    view.locator(".lm-TabBar-tab", has_text="Layers").click()
    book.start(1)

    cell = view.locator(".heat-maps .layer").first.locator(".strip").last.locator("i").first
    cell.hover()

    assert re.fullmatch(r'"step \d+: 50%"', cell.evaluate("cell => getComputedStyle(cell, '::after').content"))
    expect(view.locator(".layer-name").first).to_contain_text("<img src=x")
    expect(view.locator(".time-by-line")).to_contain_text(f"time.sleep(1)  # {HOSTILE}")
    book.command("notebook:interrupt-kernel")
