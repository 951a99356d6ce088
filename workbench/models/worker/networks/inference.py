"""Store a network's outputs for a whole data set, as `vectors.npy` and `predictions.npy`."""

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
    """Write what `outputs` yields: pairs of a block of vectors and a block of predictions, in the entities' order."""
    context, staged = this_job(), output.staged
    total = DataFolder(model.data).num_entities
    staged.mkdir()
    files: list[RowFile] = []
    done = 0
    with ExitStack() as stack, torch.no_grad():
        for blocks in outputs:
            if not files:  # the first blocks show how wide the files are
                for name, block in zip(("vectors", "predictions"), blocks, strict=True):
                    files.append(stack.enter_context(RowFile.create(staged, name, (total, block.shape[1]))))
            for file, block in zip(files, blocks, strict=True):
                if not np.isfinite(block).all():
                    raise WorkbenchError(
                        "The network gives values that are not finite. Train it again with a lower lr."
                    )
                file.write(done, block)
            done += len(blocks[0])
            context.advance(done, total, "rows")
    shutil.copyfile(model.folder / MANIFEST, staged / MANIFEST)
    publish_once(staged, output.target)
