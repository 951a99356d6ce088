"""Run the readers' jobs and queries in the test's own process, which takes milliseconds in place of seconds."""

from types import SimpleNamespace

from workbench.data import importing
from workbench.jobs import queries, remote
from workbench.jobs.context import Context
from workbench.jobs.job import Job
from workbench.jobs.worker.server import answer


def run_workers_here(monkeypatch):
    def start(job, request):
        silent = dict.fromkeys(("phase", "advance"), lambda *_, **__: None)
        call = remote.decode(remote.encode(request.call))
        with monkeypatch.context() as patch:
            patch.setattr(Context, "current", SimpleNamespace(folder=job.folder, threads=1, **silent))
            remote.resolve_name(call.function)(*call.args, **call.kwargs)

    def ask(query):
        reply, *parts = answer(query)
        return reply, memoryview(bytearray().join(parts))

    monkeypatch.setattr(Job, "start", start)
    monkeypatch.setattr(importing, "finish", lambda *_, **__: None)
    monkeypatch.setattr(queries.worker, "ask", ask)
