"""Store what a network makes of all of some data, as `vectors.npy` and `predictions.npy`."""

import shutil
from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np
import torch

from workbench.arrays.worker.rows import RowFile
from workbench.data.layout import DataFolder
from workbench.errors import WorkbenchError
from workbench.jobs.calls import Output
from workbench.jobs.context import this_job
from workbench.models.calls import ModelFiles
from workbench.models.model import MANIFEST
from workbench.store.checksums import publish_once


def store_outputs(model: ModelFiles, outputs: Iterable[tuple[np.ndarray, np.ndarray]], output: Output) -> None:
    """`outputs` yields vectors and predictions, in the entities' order."""
    context, staged, count, done = this_job(), output.staged, DataFolder(model.data).num_entities, 0
    staged.mkdir()
    files: list[RowFile] = []
    with ExitStack() as stack, torch.no_grad():
        for blocks in outputs:
            named = zip(("vectors", "predictions"), blocks, strict=True)
            files = files or [stack.enter_context(RowFile.create(staged, n, (count, b.shape[1]))) for n, b in named]
            for file, block in zip(files, blocks, strict=True):
                if not np.isfinite(block).all():
                    raise WorkbenchError(
                        "The network gives values that are not finite. Train it again with a lower lr."
                    )
                file.write(done, block)
            context.advance(done := done + len(blocks[0]), count, "rows")
    shutil.copyfile(model.folder / MANIFEST, staged / MANIFEST)
    publish_once(staged, output.target)
