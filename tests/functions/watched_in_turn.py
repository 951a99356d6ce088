"""A script that watches each loop that its arguments name as if it were alone, and leaves the findings in `found`."""

import gc
import os
import sys

import watched_loops

from workbench.functions.worker import steps
from workbench.functions.worker.watching import watcher
from workbench.jobs.context import this_job
from workbench.jobs.health import training

del os.environ["WORKBENCH_WATCH"]  # it has kept the job's own watcher away
found = {}
for name in sys.argv[1:]:
    gc.collect()
    steps._tally.count = steps._tally.next_count = 0
    this_job().attempt.watched.unlink(missing_ok=True)
    with watcher.watching(this_job()):
        watched_loops.run(name)
    assert training.pace(this_job().folder), name
    found[name] = {finding.kind: finding.message for finding in training.findings(this_job().folder)}
