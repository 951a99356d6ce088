"""The job that applies a network to all of some data, and stores `vectors.npy` and `predictions.npy`."""

import shutil
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import numpy as np
import torch

from workbench.checksums import publish_once
from workbench.errors import WorkbenchError
from workbench.files import Json
from workbench.jobs.context import Context
from workbench.model import MANIFEST, read_model_manifest
from workbench.worker.devices import choose_device
from workbench.worker.graphs.named import NamedGraph
from workbench.worker.rows import RowFile

# Each module has `infer(params, device)`, which yields vectors and predictions in the entities' order.
FAMILIES = {"gnn": "workbench.worker.gnn.applying", "cnn": "workbench.worker.sequences.applying"}


def work(context: Context) -> Json:
    params, staged = context.params, Path(context.params["staged"])
    count, done = NamedGraph(Path(params["graph"])).num_entities, 0
    family = import_module(FAMILIES[read_model_manifest(Path(params["model"]))["family"]])
    staged.mkdir()
    files: list[RowFile] = []
    with ExitStack() as stack, torch.no_grad():
        for blocks in family.infer(params, choose_device("auto")):
            named = zip(("vectors", "predictions"), blocks, strict=True)
            files = files or [
                stack.enter_context(RowFile.create(staged, name, (count, b.shape[1]))) for name, b in named
            ]
            for file, block in zip(files, blocks, strict=True):
                if not np.isfinite(block).all():
                    raise WorkbenchError(
                        "The network gives values that are not finite. Train it again with a lower lr."
                    )
                file.write(done, block)
            context.advance(done := done + len(blocks[0]), count, "rows")
    shutil.copyfile(Path(params["model"]) / MANIFEST, staged / MANIFEST)
    publish_once(staged, Path(params["target"]))
    return {}
