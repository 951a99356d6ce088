"""Windows, macOS and network file systems, whose behaviour is injected here."""

import errno
import os
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import psutil
import pytest

import workbench as wb
from workbench.arrays.worker.rows import RowFile
from workbench.arrays.worker.saves import Flusher
from workbench.jobs import detach, launching, processes, queries
from workbench.jobs.job import Request, new_job
from workbench.jobs.worker.errors import describe
from workbench.runs.sweeps import calls
from workbench.store import files, locking

O_BINARY = 1 << 30
NO_FLOCK = """
import errno, fcntl, os
def flock(*_):
    raise OSError(errno.{0}, os.strerror(errno.{0}))
fcntl.flock = flock
"""


def failing(monkeypatch, method, name, code, times):
    """Make a method of Path fail so many times for files of this name."""
    real, left = getattr(Path, method), [times]

    def replacement(path, *args, **kwargs):
        if path.name == name and left[0]:
            left[0] -= 1
            raise OSError(code, os.strerror(code), str(path))
        return real(path, *args, **kwargs)

    monkeypatch.setattr(Path, method, replacement)
    return left


def test_text_mode_cuts_no_last_byte(tmp_path, monkeypatch):
    def as_on_windows(path, flags):
        if flags & os.O_RDWR and not flags & O_BINARY and path.read_bytes().endswith(b"\x1a"):
            os.truncate(path, path.stat().st_size - 1)
        return real(path, flags & ~O_BINARY)

    path = tmp_path / "save"
    path.write_bytes(b"data\x1a")
    real = os.open
    monkeypatch.setattr(os, "open", as_on_windows)
    monkeypatch.setattr(os, "O_BINARY", O_BINARY, raising=False)
    monkeypatch.setattr(files, "sys", types.SimpleNamespace(platform="win32"))
    files.sync(path)
    Flusher(path).finish()
    assert path.read_bytes() == b"data\x1a"


def test_a_windows_venvs_redirector_is_passed_by(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(sys, "_base_executable", "real.exe")
    monkeypatch.setattr(
        subprocess, "Popen", lambda command, env, **_: started.append((command, env)) or psutil.Process()
    )
    for platform in ("win32", "linux"):
        detach.start([sys.executable, "-m", "x"], tmp_path / "log", platform)
    assert [command[0] for command, _ in started] == ["real.exe", sys.executable]
    assert [env.get("__PYVENV_LAUNCHER__") for _, env in started] == [sys.executable, None]


@pytest.mark.process
def test_a_run_is_deleted_though_open_files_pin_its_folder(graph, monkeypatch):
    def as_on_windows(path, target):
        holders = [psutil.Process(), *filter(None, [worker and processes.find(worker)])]
        if any(Path(file.path).is_relative_to(path) for process in holders for file in process.open_files()):
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(path, target)

    run = wb.train(graph, wb.Embedding(dim=4, epochs=1), threads=1)
    run.result().neighbors("n1")
    real, worker = Path.rename, queries.worker.job.state().report["worker"]
    monkeypatch.setattr(Path, "rename", as_on_windows)
    monkeypatch.setattr("workbench.jobs.deleting.CLOSING_SECONDS", 1)
    with pytest.raises(PermissionError):
        run.path.rename(run.path.with_name("other"))
    with (run.path / "job.json").open(), pytest.raises(wb.WorkbenchError, match="a file in it is open"):
        run.delete()
    assert run.status == "finished"
    run.delete()
    assert not run.path.exists()


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.", None),
        ("HIP out of memory.", "device"),
        ("MPS backend out of memory (MPS allocated: 9.02 GB, max allowed: 9.07 GB).", "device"),
    ],
)
def test_other_systems_words_for_a_lack_of_memory_are_known(words, limit):
    outcome = describe(RuntimeError(words))
    assert (outcome["cause"], outcome.get("limit")) == ("out_of_memory", limit)


def test_the_cap_leaves_out_mapped_files_on_windows_and_macos(monkeypatch):
    def proc_pid_rusage(pid, flavor, words):
        words[8], words[9] = 900, 250  # the resident size and the footprint
        return int(pid != 1)

    sizes = types.SimpleNamespace(rss=900, private=300)
    ours, hidden = (types.SimpleNamespace(pid=pid, memory_info=lambda: sizes) for pid in (1, 2))
    monkeypatch.setattr(processes.ctypes, "CDLL", lambda _: types.SimpleNamespace(proc_pid_rusage=proc_pid_rusage))
    for platform, expected in (("win32", [300, 300]), ("darwin", [250, 900])):
        monkeypatch.setattr(processes, "sys", types.SimpleNamespace(platform=platform))
        assert [processes.memory_of([process]) for process in (ours, hidden)] == expected


@pytest.mark.parametrize("code", [errno.ESTALE, errno.EACCES])
def test_a_read_error_that_passes_is_not_seen(finished, monkeypatch, code):
    rows = len(finished.history)
    for name in ("status.json", "events.jsonl"):
        left = failing(monkeypatch, "open", name, code, 2)
        run = wb.attach(finished.id)
        assert (run.status, len(run.history), run.progress.last_row["epoch"], left) == ("finished", rows, rows, [0])


def test_a_handle_that_stays_stale_is_named(finished, monkeypatch):
    monkeypatch.setattr(files, "STALE_SECONDS", 0.1)
    failing(monkeypatch, "open", "status.json", errno.ESTALE, 10**6)
    with pytest.raises(wb.WorkbenchError, match=r"status\.json.*stays stale"):
        finished.wait()


def queued_on_a_cluster():
    cluster = types.SimpleNamespace(threads=1, address="tcp://scheduler", share=max, launch=lambda *_: None)
    cluster.warn_of_excess = cluster.launch
    with new_job("task", "waiting") as job:
        job.start(Request(calls.lead_sweep()), on=cluster)
    return job, job.state().attempt


def test_a_cached_not_found_is_tried_again_and_then_named(home, monkeypatch):
    job, attempt = queued_on_a_cluster()
    assert job.state().waits_for == "waiting for a free Dask worker at tcp://scheduler"
    failing(monkeypatch, "mkdir", "claim", errno.ENOENT, 3)
    assert launching.claim(attempt) and not launching.claim(attempt)
    job, attempt = queued_on_a_cluster()
    failing(monkeypatch, "mkdir", "claim", errno.ENOENT, 10**6)
    monkeypatch.setattr(launching, "CACHED_SECONDS", 0.5)
    assert not launching.claim(attempt)
    assert job.state().status == "failed" and "could not reach" in job.state().verdict["message"]


def test_a_task_whose_run_was_deleted_gives_up_soon(home, monkeypatch):
    job, attempt = queued_on_a_cluster()
    files.remove(job.folder.path)
    monkeypatch.setattr(launching, "LISTED_SECONDS", 0)
    assert not launching.claim(attempt) and not attempt.unseen.exists()


@pytest.mark.process
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no flock")
@pytest.mark.parametrize("code", ["ENOSYS", "ENOLCK"])
def test_runs_start_and_resume_without_flock(graph, home, tmp_path, monkeypatch, code):
    run = wb.train(graph, wb.Embedding(dim=4, epochs=1), threads=1).wait()  # leaves the files of real locks
    (tmp_path / "sitecustomize.py").write_text(NO_FLOCK.format(code))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    assert len(run.resume(epochs=2).wait(60).history) == 2 and run.status == "finished"


@pytest.mark.process
def test_the_wait_for_a_lock_has_a_limit(tmp_path):
    script = "import sys, filelock; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "lock"], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(wb.WorkbenchError, match="who holds it"):
            locking.take(tmp_path / "lock", 0.1, "who holds it")
        holder.communicate(b"\n")
    assert locking.take(tmp_path / "lock", 5)


def test_a_tables_header_is_read_without_compiling_it(tmp_path, monkeypatch):
    table = np.arange(6, dtype=np.float32).reshape(3, 2)
    np.save(tmp_path / "rows.npy", table)
    np.save(tmp_path / "columns.npy", np.asfortranarray(table))
    monkeypatch.setattr("ast.literal_eval", lambda _: pytest.fail("not safe in threads"))
    with RowFile(tmp_path, "rows") as file:
        np.testing.assert_array_equal(file[range(3)], table)
    with pytest.raises(wb.InputError, match="float32 rows"):
        RowFile(tmp_path, "columns")


def test_colab_gets_pictures_and_no_widgets(kernel, finished):
    kernel.run(f"""
import sys, types
sys.modules["google.colab"] = types.ModuleType("google.colab")
wb.open_model({str(finished.path)!r})""")
    shown = [message["content"]["data"] for message in kernel.messages if message["msg_type"] == "display_data"]
    assert not any("widget-view" in kind for data in shown for kind in data)
    pages = [data.get("text/html", "") for data in shown]
    assert any("<img" in html and "need JupyterLab" in html for html in pages)
