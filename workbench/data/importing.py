"""What every reader does: have a worker write a folder, or reuse the one made from the same content and options."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

from workbench.data.calls import Files
from workbench.errors import InputError
from workbench.io import sources
from workbench.jobs.calls import Output
from workbench.jobs.job import Job, Request
from workbench.jobs.remote import Call
from workbench.jobs.tasks import finish
from workbench.store import home, leases, user_files
from workbench.store.checksums import find_damage, publish_once
from workbench.store.files import check_disk, partial_name, remove

# Increment this when a reader's output changes for the same input, so that old imports are not reused.
READER_VERSION = 11
CONTENT = ("label", "digest", "options", "column_types", "entry")  # what of a source decides the result

Options = TypeVar("Options")


@dataclass(frozen=True)
class Import(Generic[Options]):
    """A request to import files. `call` makes the worker's call, and `files` has the inputs by role."""

    kind: str  # the reader's name, which is part of the hash that names the folder
    call: Callable[[Files, Options, Output], Call[None]]
    files: Files
    options: Options
    memory: int | None = None  # the worker's cap, in bytes

    def run(self, job: Job, area: str, damage_in: Callable[[Path], Path | None]) -> Path:
        """Return the import's folder in this area of the home. If it is missing or damaged, the job writes it.

        `area` is a subfolder, such as "graphs". `damage_in` returns a damaged file of a folder, or None.
        """
        content = {role: [[file.get(key) for key in CONTENT] for file in group] for role, group in self.files.items()}
        identity = json.dumps([READER_VERSION, self.kind, content, self.options])
        target = home.area(area) / hashlib.sha256(identity.encode()).hexdigest()[:20]
        leases.hold(target, job)  # keeps `wb.clean` from removing it while it is in use
        files = list(chain(*self.files.values()))
        for file in files:
            if "form" not in file:  # else it is our own copy of something in memory
                for shard in file.get("shards", [file]):
                    user_files.note_input(Path(shard["path"]))
        user_files.note_import(target)
        is_new = not target.is_dir()
        if not is_new and not damage_in(target) and not find_damage(target):
            return target
        remedy = "set WORKBENCH_HOME to a folder on another disk"
        check_disk(target.parent, sum(file["size"] for file in files), "This import", remedy)
        # A damaged import, which runs may need, is touched only once its successor is known to be good.
        output = Output(partial_name(target), target if is_new else partial_name(target))
        job.folder.inputs.mkdir(exist_ok=True)  # the worker's scratch space
        call = self.call(self.files, self.options, output)
        digests = {role: [file["digest"] for file in group] for role, group in self.files.items()}
        job.start(Request(call, {"digests": digests}, memory=self.memory, scratch=[str(output.staged)]))
        finish(job, "Nothing was imported, and your files are untouched.", takes_memory=True)
        if changed := [file["label"] for file in files if sources.has_changed(file)]:
            remove(output.target)
            raise InputError(f"{changed[0]} changed while it was being read. Try again once it is complete.")
        if not is_new:
            publish_once(output.target, target)
        return target
