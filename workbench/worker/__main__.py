"""A worker's life: `python -m workbench.worker ATTEMPT` does one job and records its outcome."""

import faulthandler
import gc
import json
import os
import re
import sys
import traceback
from importlib import import_module
from pathlib import Path
from types import ModuleType

from filelock import FileLock

from workbench.errors import Damaged
from workbench.files import Json
from workbench.jobs.context import Context, Diverged, Verdict
from workbench.jobs.folder import Attempt
from workbench.worker import tether

# Each module has `work(context) -> Json`.
KINDS = {
    "evaluate": "workbench.worker.embedding.evaluation",
    "export": "workbench.worker.export",
    "function": "workbench.worker.function",
    "import": "workbench.worker.graphs.importer",
    "import_cells": "workbench.worker.cells.importer",
    "import_deepgnn": "workbench.worker.graphs.deepgnn",
    "import_ogb": "workbench.worker.graphs.ogb",
    "import_pbg": "workbench.worker.embedding.pbg_checkpoints",
    "import_sequences": "workbench.worker.sequences.importer",
    "infer": "workbench.worker.networks.inference",
    "project": "workbench.worker.maps.projector",
    "project_model": "workbench.worker.maps.whole_model",
    "queries": "workbench.worker.queries",
    "rehearse": "workbench.worker.rehearsal",
    "save": "workbench.worker.saves",
    "sweep": "workbench.worker.sweep",
    "train": "workbench.worker.embedding.trainer",
    "train_cnn": "workbench.worker.sequences.trainer",
    "train_gnn": "workbench.worker.gnn.trainer",
    "warm": "workbench.worker.warm",
}
MOST_CHARACTERS = 4000  # of a message, and of a traceback; as JSON, both fit the room kept for the outcome


def main(attempt: Attempt) -> None:
    tether.tie_to_supervisor()
    tether.volunteer_for_oom_killer()
    with attempt.outcome.open("r+b", buffering=0) as outcome:
        try:
            faulthandler.enable(os.open(attempt.fault, os.O_WRONLY | os.O_CREAT))
            tether.interrupt_when(attempt.stop.exists)
            lock = FileLock(attempt.job.lock)
            lock.acquire()  # until we exit: a predecessor that is still dying has finished writing
            manifest = attempt.job.read_manifest()
            with Context(attempt) as context:
                result = load(KINDS[manifest["kind"]]).work(context)
            outcome.write(json.dumps({"result": result}).encode())
        except BaseException as error:
            outcome.write(json.dumps(describe(error)).encode())
            try:
                if not isinstance(error, KeyboardInterrupt):
                    traceback.print_exception(error)
            finally:
                os._exit(1)  # HDF5 crashes in its exit handler after a failed write
    if manifest["kind"] != "function":
        os._exit(0)  # only a user's code can have exit handlers worth the wait


def load(name: str) -> ModuleType:
    """Libraries make many objects that live for good, so the garbage collector is kept from going over them."""
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    return module


def describe(error: BaseException) -> Json:
    ours = str(Path(__file__).parent)
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(ours):
        trace = trace.tb_next  # start at the user's code, where there is some
    text = "".join(traceback.format_exception(type(error), error, trace or error.__traceback__))
    if len(text) > MOST_CHARACTERS:
        text = f"{text[: MOST_CHARACTERS // 2]}\n[...]\n{text[-MOST_CHARACTERS // 2 :]}"
    facts: Json = {"error": type(error).__name__, "message": str(error)[:MOST_CHARACTERS], "traceback": text}
    if isinstance(error, OSError):
        facts.update(errno=error.errno, filename=error.filename and str(error.filename))
    if isinstance(error, Diverged):
        facts["cause"] = "diverged"
    elif isinstance(error, Damaged):
        facts["cause"] = "damaged"
    elif isinstance(error, Verdict):
        facts.update(error.facts)
    elif re.search("CUDA.*out of memory|CUBLAS_STATUS_ALLOC_FAILED", str(error)):
        facts.update(cause="out_of_memory", limit="device")
    elif isinstance(error, MemoryError) or "can't allocate memory" in str(error):  # torch's words
        facts["cause"] = "out_of_memory"
    return facts


if __name__ == "__main__":
    main(Attempt(Path(sys.argv[1])))
