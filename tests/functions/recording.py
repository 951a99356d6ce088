"""Follow printed output without a worker."""

import json
from types import SimpleNamespace

from workbench.functions.worker.curves.recorder import Recorder
from workbench.functions.worker.curves.streams import StreamParser
from workbench.jobs.folder import JobFolder
from workbench.jobs.progress import Progress


class Recording:
    """Stands in for a worker's context and for its run, with the real readers of output and events."""

    def __init__(self, path):
        self.path, self.progress, self.attempt = path, Progress(), 1
        self.folder = JobFolder(path)

    def emit(self, kind, **content):
        (attempt := JobFolder(self.path).attempt(self.attempt)).path.mkdir(parents=True, exist_ok=True)
        with attempt.events.open("a") as file:
            print(json.dumps({"kind": kind, **content}), file=file)
        self.progress.apply({"kind": kind, **content})

    def seconds(self):
        return 0.0

    def advance(self, done, total, unit, **details):
        self.emit("work", work={"done": done, "total": total, "unit": unit, **details})

    def take(self, output, returned):
        """`output` is printed text, with ; for a line's end, or reported rows."""
        if isinstance(output, str):
            StreamParser(SimpleNamespace(write=len))._parse_lines(output.replace("; ", "\n") + "\n", Recorder(self))
        else:
            for number, row in enumerate(output, 1):
                self.emit("row", row={"epoch": number, **row})
        self.emit("returned", numbers=returned if isinstance(returned, dict) else {"result": returned})
        return self
