"""The parts of a job's lifecycle that need no worker."""

import json
import subprocess
import threading
from unittest.mock import Mock

import pandas as pd
import pytest

from workbench.jobs import detach, limits
from workbench.jobs.diagnosis import Evidence, judge
from workbench.jobs.events import EventWriter, Follower, history_table, read_history
from workbench.jobs.folder import JobFolder
from workbench.jobs.progress import MOST_POINTS, Progress
from workbench.units import GB, MB

VERSION_2 = {
    "self": "0::/pod/box",
    "pod/memory.max": 2 * GB,
    "pod/memory.current": GB,
    "pod/memory.stat": f"anon 1\ninactive_file {256 * MB}",
    "pod/box/memory.max": "max",
    "pod/box/cpu.max": "100000 100000",
}
VERSION_1 = {
    "self": "4:memory:/unseen/from/inside\n2:cpu,cpuacct:/",
    "memory/memory.limit_in_bytes": 2 * GB,
    "memory/memory.usage_in_bytes": GB,
    "memory/memory.stat": f"total_inactive_file {256 * MB}",
    "cpu/cpu.cfs_quota_us": 50000,
    "cpu/cpu.cfs_period_us": 100000,
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_limits_come_from_the_control_group(files, tmp_path, monkeypatch):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "self")
    assert (limits.memory(), limits.cpus()) == (limits.Memory(2 * GB, GB + 256 * MB), 1)


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        (Evidence(-9), "killed"),
        (Evidence(-9, system_killed=True), "out_of_memory"),
        (Evidence(-9, shortage="machine"), "out_of_memory"),
        (Evidence(-11, log="errno = 28, error message = 'No space left on device'"), "disk_full"),
        (Evidence(0xC0000005), "crashed"),
        (Evidence(0), "crashed"),
        (Evidence(-11, outcome={"result": {}}), None),
    ],
)
def test_the_verdict_follows_the_evidence(evidence, cause):
    assert judge(evidence).get("cause") == cause


@pytest.mark.parametrize("may_break_away", [True, False])
def test_on_windows_the_launcher_leaves_the_job_object_if_it_may(may_break_away, tmp_path, monkeypatch):
    popen = Mock(side_effect=[*[PermissionError()] * (not may_break_away), Mock(pid=7)])
    monkeypatch.setattr(subprocess, "Popen", popen)
    assert detach.start(["worker"], tmp_path / "log", "win32") == 7
    options = popen.call_args.kwargs
    assert bool(options["creationflags"] & detach.CREATE_BREAKAWAY_FROM_JOB) == may_break_away
    assert options["creationflags"] & detach.CREATE_NEW_PROCESS_GROUP
    assert options["stdout"].name == str(tmp_path / "log") and "start_new_session" not in options


def test_readers_take_whole_lines_and_pass_over_damage(tmp_path):
    folder = JobFolder(tmp_path)
    folder.attempt(1).path.mkdir(parents=True)
    first, second = (json.dumps({"kind": "row", "row": {"epoch": epoch, "loss": 1}}) for epoch in (1, 2))
    folder.attempt(1).events.write_text(f'{first}\n\0\0\n{{"kind": "from the future"}}\n{second[:9]}')
    follower = Follower(folder)
    assert follower.catch_up().curves == {"loss": [[1, 1]]}
    with folder.attempt(1).events.open("a") as file:
        file.write(f"{second[9:]}\n")
    assert follower.catch_up().curves == {"loss": [[1, 1], [2, 1]]}


def test_a_reader_loses_nothing_while_lines_arrive_in_pieces(tmp_path):
    folder = JobFolder(tmp_path)
    folder.attempt(1).path.mkdir(parents=True)
    text = json.dumps({"kind": "panel_update", "add": {"lines": 1}}).encode() + b"\n"

    def dribble():
        with folder.attempt(1).events.open("wb", 0) as file:
            for byte in text * 2000:
                file.write(bytes([byte]))

    (writer := threading.Thread(target=dribble)).start()
    follower = Follower(folder)
    while writer.is_alive():
        follower.catch_up()
    assert follower.catch_up().panel["lines"] == 2000


def test_the_events_and_the_summary_of_an_older_release_fill_the_panel(tmp_path):
    folder = JobFolder(tmp_path)
    folder.attempt(1).path.mkdir(parents=True)
    layout, buckets = {"buckets": [[7]], "entities": [3]}, {"0,0": {"loss": 2, "valid_mrr": 0.5}}
    events = [
        {"kind": "layout", "layout": {"buckets": [[3, 0], [0, 4]], "entities": [2, 1]}},
        {"kind": "buckets", "buckets": {"1,1": {"loss": 9}}},
        {"kind": "layout", "layout": layout},
        {"kind": "buckets", "buckets": {"0,0": {"loss": 2}}},
        {"kind": "time", "swap": 1, "train": 2},
        {"kind": "layout", "layout": layout},
        {"kind": "buckets", "buckets": {"0,0": {"valid_mrr": 0.5}}},
        {"kind": "time", "swap": 0, "train": 1},
    ]
    size = folder.attempt(1).events.write_text("".join(f"{json.dumps(event)}\n" for event in events), newline="")
    panel = {"layout": layout, "buckets": buckets, "swap_seconds": 1, "train_seconds": 3}
    assert Follower(folder).catch_up().panel == panel
    old_fields = {"phase": "from the summary", "active": {}, "panel": {}, **panel}
    folder.summary.write_text(json.dumps({"attempt": 1, "offset": size, "progress": old_fields}))
    assert Follower(folder).catch_up() == Progress(phase="from the summary", panel=panel)


def test_a_history_that_is_built_in_parts_has_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.jobs.events.VALUES_AT_ONCE", 5)
    (folder := JobFolder(tmp_path)).attempt(1).path.mkdir(parents=True)
    writer = EventWriter(folder.attempt(1))
    for first, last, names in ((1, 10, ["loss"]), (5, 12, ["loss", "late"])):
        writer.write({"kind": "rewind", "epoch": first})
        for epoch in range(first, last):
            writer.write({"kind": "row", "row": {"epoch": epoch, **dict.fromkeys(names, first / epoch)}})
    assert history_table(folder)["epoch"].tolist() == list(range(1, 12))
    assert history_table(folder).equals(pd.DataFrame(read_history(folder)))


def test_a_long_curve_is_thinned_with_its_spikes_and_the_summary_changes_nothing(tmp_path):
    folder = JobFolder(tmp_path)
    folder.attempt(1).path.mkdir(parents=True)
    writer = EventWriter(folder.attempt(1))
    for epoch in range(25_000):
        writer.write({"kind": "row", "row": {"epoch": epoch, "loss": 99 if epoch == 777 else 1 / (1 + epoch)}})
    quick = Follower(folder).catch_up()
    folder.summary.unlink()
    assert quick == Follower(folder).catch_up()
    assert len(quick.curves["loss"]) <= MOST_POINTS and [777, 99] in quick.curves["loss"]
    assert len(read_history(folder)) == 25_000
