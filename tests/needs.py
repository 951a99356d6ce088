"""A pytest plugin: a test is marked with what it needs, and one that needs nothing runs its jobs in its own process.

Unmarked tests and those of the `spine` get the mark `quick`, by which `make test` chooses them.
"""

import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

from workbench.jobs import executors
from workbench.jobs.worker.in_process import InProcess

NEEDS = {
    "process": "real supervisors and workers, or another Python process",
    "kernel": "a Jupyter kernel",
    "browser": "Chromium",
    "dask": "a Dask cluster",
    "cold": "an empty cache of compiled code",
    "course": "a run of the course's notebooks or the manual's pages",
}
NEEDS_OF_FIXTURES = {"kernel": "kernel", "lab": "browser"}
REFUSAL = (
    "This test starts a Python process, such as a supervisor. Mark it with @pytest.mark.process, or with another "
    'mark from "Writing a test" in CONTRIBUTING.md.'
)

_refused = []


def pytest_configure(config):
    for mark, need in NEEDS.items():
        config.addinivalue_line("markers", f"{mark}: needs {need}")
    config.addinivalue_line("markers", "spine: a promise against real processes that `make test` always checks")
    config.addinivalue_line("markers", "quick: given to unmarked tests and to the spine; do not set it by hand")


def runs_in_process(item):
    return not any(item.get_closest_marker(mark) for mark in (*NEEDS, "slow"))


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture, mark in NEEDS_OF_FIXTURES.items():
            if fixture in item.fixturenames:
                item.add_marker(mark)
        is_spine = item.get_closest_marker("spine") and not item.get_closest_marker("slow")
        if is_spine or runs_in_process(item):
            item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """This is no fixture, since it must also cover the set-up of fixtures that several tests share."""
    if not runs_in_process(item):
        return (yield)
    with executors.using(InProcess()), no_python_processes():
        return (yield)


@contextmanager
def no_python_processes():
    start = subprocess.Popen.__init__

    def start_unless_python(self, args, *more, **options):
        if str(Path(sys.executable).parent) in str(args):
            self._child_created = False  # Popen's finalizer reads this
            if threading.current_thread() is not threading.main_thread():
                _refused.append(args)
            pytest.fail(REFUSAL)
        start(self, args, *more, **options)

    with mock.patch.object(subprocess.Popen, "__init__", start_unless_python):
        yield


@pytest.fixture(autouse=True)
def no_thread_was_refused_a_process():
    """A failure in a view's thread would not reach the test."""
    _refused.clear()
    yield
    assert not _refused, REFUSAL
