import os

import pytest
from hypothesis import settings

import workbench as wb
from support import Kernel, clustered_edges, end_jobs
from workbench.jobs import queries
from workbench.jobs.processes import python_version
from workbench.jobs.supervisor import worker_defaults

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
# Tests start many short processes, in each of which OpenBLAS's idle threads would spin for 0.1 s.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
# Jobs that run in this process get what a supervisor gives its worker.
for name, value in worker_defaults().items():
    os.environ.setdefault(name, value)


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    """Holds what tests only read, and the query worker."""
    home = tmp_path_factory.mktemp("home")
    os.environ["WORKBENCH_HOME"] = str(home)
    yield home
    queries.worker.close()
    end_jobs(home)


@pytest.fixture(autouse=True)
def no_run_outlives_its_test(shared_home):
    yield
    end_jobs(shared_home / "runs")


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home of the test's own."""
    monkeypatch.setenv("WORKBENCH_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    end_jobs(tmp_path / "home")


@pytest.fixture(scope="session")
def graph(shared_home):
    return wb.read_edges(clustered_edges(), valid=0.05, test=0.05, partitions=2)


@pytest.fixture(scope="session")
def finished(graph):
    return wb.train(graph, wb.Embedding(dim=16, epochs=6, seed=1), name="finished").wait()


@pytest.fixture(scope="session")
def model(finished):
    return finished.result()


@pytest.fixture
def kernel(home, tmp_path):
    started = Kernel(tmp_path)
    started.run("import workbench as wb")
    yield started
    started.close()


@pytest.fixture
def closing():
    """Takes a view, and closes it after the test."""
    views = []
    yield lambda view: views.append(view) or view
    for view in views:
        view.close()


@pytest.fixture
def same_python(expected):
    """For a module whose fixture `expected` describes a stored archive."""
    if expected["python"] != python_version():
        pytest.skip(f"these pickles are bound to {expected['python']}, and this is {python_version()}")
