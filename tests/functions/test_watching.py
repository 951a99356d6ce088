"""Watching names the faults that were planted, leaves healthy loops alone, and changes nothing."""

import json
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import watched_loops
from watched_loops import HEALTHY, SICK

import subjects
import workbench as wb
from support import until
from workbench.functions.worker.watching import records
from workbench.jobs.folder import JobFolder
from workbench.jobs.health import layers, profile, training

LOOPS = Path(watched_loops.__file__)
SLOWEST = {"compiled", "course_cell", "course_function", "transformer", "long_validation", "slow_workers"}
SLOWEST |= {"slow_batch_function", "tiny_network_with_a_loader", "truncated_recurrence", "deep_with_a_brisk_rate"}
# Their results may depend on the machine's load, or on which steps are sampled.
DELICATE = {"loader_with_workers", "killed_by_the_rate", "easy_task_that_needs_few_units"}
QUICK = [name for name in (*SICK, *HEALTHY) if name not in SLOWEST | DELICATE]


def check(name, found):
    if name in HEALTHY:
        assert found == {}
    else:
        kind, words = SICK[name]
        assert kind in found, found
        assert [word for word in words if word not in found[kind]] == [], found


def submit(folder, code, **options):
    (script := folder / "train.py").write_text(code)
    return wb.submit(script, threads=1, **options)


@pytest.mark.process
def test_planted_faults_are_named_and_healthy_loops_are_left_alone():
    run = wb.submit(LOOPS.with_name("watched_in_turn.py"), *QUICK, threads=1, env={"WORKBENCH_WATCH": "0"})
    run.result()

    found = run.variables()["found"]
    kinds = {name: list(messages) for name, messages in found.items()}
    assert kinds == {name: [SICK[name][0]] if name in SICK else [] for name in QUICK}
    for name in QUICK:
        check(name, found[name])


@pytest.mark.slow
@pytest.mark.process
@pytest.mark.parametrize("name", [*SICK, *HEALTHY])
def test_each_loop_as_a_run_of_its_own(name):
    run = wb.submit(LOOPS, name, threads=1)
    run.result()

    check(name, {finding.kind: finding.message for finding in run.findings})
    assert len(run.layers)


AWKWARD = """
import copy, gc, hashlib, pickle, random, sys, time, warnings, weakref
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

warnings.simplefilter("error")


def fit():
    torch.manual_seed(0)
    random.seed(0)
    table = nn.Embedding(3000, 16, sparse=True)
    model = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.ReLU(True), nn.Dropout(), nn.Linear(32, 2))
    optimizers = [torch.optim.SparseAdam(table.parameters()), torch.optim.Adam(model.parameters())]
    config = locals()
    known = set(config)
    for step in range(60):
        rows = torch.randint(3000, (32,))
        with torch.autocast("cpu", enabled=step % 2 == 0):
            out = checkpoint(model, table(rows), use_reentrant=False) if step % 3 else model(table(rows))
        nn.functional.cross_entropy(out.float(), rows % 2).backward()
        pickle.dumps(copy.deepcopy(model))
        time.sleep(0.02)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    assert set(config) == known
    values = [*model.state_dict().values(), table.weight.detach(), torch.rand(1), torch.tensor(random.random())]
    digest = hashlib.sha256(b"".join(value.numpy().tobytes() for value in values)).hexdigest()
    return digest, weakref.ref(table.weight)


for _ in range(1):  # the variables of a main function are kept on purpose, and one called in a loop is none
    digest, weight = fit()
gc.collect()
print("digest", digest, "freed", weight() is None)
"""


@pytest.mark.process
def test_watching_changes_no_bit_keeps_no_tensor_and_finds_the_slow_line(tmp_path):
    run = submit(tmp_path, AWKWARD)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}  # as in the run: sums depend on it
    plain = subprocess.check_output([sys.executable, tmp_path / "train.py"], text=True, env=one_thread)
    run.result()

    assert "freed True" in plain
    assert plain in run.log()
    folder = JobFolder(run.path)
    assert list(layers.table(folder).layer.unique()) == ["model.0", "model.1", "model.4", "table"]
    assert training.pace(folder)[-1]["step"] == 120
    lines = profile.table(folder).set_index("code")
    assert lines.own_share["time.sleep(0.02)"] > 0
    assert lines.share["digest, weight = fit()"] > lines.share["time.sleep(0.02)"]
    assert lines.function["time.sleep(0.02)"] == "fit"


MEASURED = """
import torch
from torch import nn

torch.manual_seed(0)
model = nn.ModuleDict({"wide": nn.Linear(300, 300), "out": nn.Linear(300, 1)})
nn.init.constant_(model.wide.bias[:75], -50)
optimizer, truth = torch.optim.SGD(model.parameters(), 0.01), {}
for step in range(1, 41):
    optimizer.zero_grad()
    (model.out(model.wide(torch.randn(64, 300)).relu()) - 1).square().mean().backward()
    gradient = torch.cat([weight.grad.flatten() for weight in model.wide.parameters()]).norm().item()
    size = torch.cat([weight.detach().flatten() for weight in model.wide.parameters()]).norm().item()
    truth[step] = gradient, 0.01 * gradient / size
    optimizer.step()
"""


@pytest.mark.process
def test_the_numbers_of_a_layer_are_those_that_the_loop_would_compute(tmp_path):
    run, unwatched = submit(tmp_path, MEASURED), submit(tmp_path, MEASURED, env={"WORKBENCH_WATCH": "0"})
    run.result()
    unwatched.result()

    truth, wide = run.variables()["truth"], run.layers.query("layer == 'model.wide'")
    assert len(wide) >= 4
    assert list(wide.gradient_norm) == pytest.approx([truth[step][0] for step in wide.step], rel=0.001)
    assert list(wide.update_ratio) == pytest.approx([truth[step][1] for step in wide.step], rel=0.05)
    assert set(wide.dead_share) == {0.25}
    assert unwatched.layers.empty
    assert list(unwatched.layers.columns) == list(run.layers.columns)
    assert profile.table(JobFolder(unwatched.path)).empty


CURED = """
import os, time, torch

model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 1e-6)
while True:
    if os.path.exists("cured"):
        optimizer.zero_grad()
    model(torch.randn(8, 4)).square().mean().backward()
    optimizer.step()
    time.sleep(0.01)
"""


@pytest.mark.process
def test_a_finding_goes_away_once_it_is_no_longer_true(tmp_path):
    run = submit(tmp_path, CURED, cwd=tmp_path)
    try:
        until(lambda: "gradients_not_cleared" in [finding.kind for finding in run.findings])
        (tmp_path / "cured").touch()
        until(lambda: "gradients_not_cleared" not in [finding.kind for finding in run.findings])
        assert run.status == "running"
    finally:
        run.stop()


@pytest.mark.parametrize(("rows", "width"), [(20_000, 1), (200, 40_000)])
def test_a_log_stays_small_and_covers_the_whole_run(tmp_path, rows, width):
    log = records.BoundedLog(tmp_path / "log")
    for second in range(rows):
        log.add({"seconds": second, "values": "x" * width})

    times = [json.loads(line)["seconds"] for line in (tmp_path / "log").read_text().splitlines()]
    assert len(times) <= records.MOST_ROWS
    assert (tmp_path / "log").stat().st_size < 1.1 * records.MOST_BYTES
    assert (times[0], times[-1]) == (0, rows - 1)
    assert max(later - earlier for earlier, later in pairwise(times)) < rows / 8


@pytest.mark.slow
@pytest.mark.process
@pytest.mark.parametrize("family", ["gnn", "dna"])
def test_our_own_networks_are_watched_and_healthy(tmp_path, family):
    run = wb.train(subjects.read_data(family, tmp_path), subjects.spec_of(family, epochs=20))
    run.result()

    assert run.layers.layer.str.contains("network.", regex=False).all()
    assert run.layers.gradient_norm.gt(0).any()
    assert run.layers.dead_share.notna().any() == (family == "dna")  # the default GNN has ELUs, which cannot die
    assert training.pace(JobFolder(run.path))
    assert training.findings(JobFolder(run.path)) == []


LARGE = """
import resource, torch
from torch import nn

model = nn.Sequential(nn.Linear(8, 50_000), nn.Linear(50_000, 1000), nn.Linear(1000, 8))
model.extend(nn.LayerNorm(8) for _ in range(2000))
optimizer = torch.optim.SGD(model.parameters(), 1e-6)
for step in range(8):
    optimizer.zero_grad()
    model(torch.randn(2, 8))[:, 0].sum().backward()
    optimizer.step()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
del model, optimizer
"""


@pytest.mark.slow
@pytest.mark.process
@pytest.mark.skipif(sys.platform != "linux", reason="the peak's unit is Linux's")
def test_thousands_of_layers_and_a_huge_weight_take_little_memory(tmp_path):
    watched, unwatched = (submit(tmp_path, LARGE, env={"WORKBENCH_WATCH": watch}).wait() for watch in "10")

    assert watched.layers.layer.nunique() == 2003
    assert watched.variables()["peak"] - unwatched.variables()["peak"] < 60_000  # KB; the weight has 200 MB
