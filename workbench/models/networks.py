"""The model of a neural network, whose vectors and predictions a worker computes once."""

from dataclasses import replace
from functools import partial
from typing import ClassVar

from workbench import home
from workbench.checksums import checked, find_damage
from workbench.data.dataset import Dataset
from workbench.files import stamp_of
from workbench.jobs.calls import Output
from workbench.jobs.remote import Declaration
from workbench.jobs.tasks import write_in_worker
from workbench.models.calls import ModelFiles
from workbench.models.model import MANIFEST, Model

NETWORK_FILES, NETWORK_RESUMING_FILES = ("weights.npz",), ("latest.npz", "optimizer.npz")


class NetworkModel(Model):
    """Its vectors are the last hidden layer's."""

    _infer: ClassVar[Declaration[[ModelFiles, Output], None]]

    def _outputs(self, data: Dataset) -> ModelFiles:
        """Where the network's vectors and predictions for all of some data are."""
        files, written = replace(self._files, data=data.path), stamp_of(checked(self._files.folder / MANIFEST))
        target = home.cached("outputs", files, written, size=data._folder.num_entities * 2048)
        if not target.is_dir() or find_damage(target, (MANIFEST, "vectors.npy", "predictions.npy")):
            write_in_worker("The prediction", target, partial(self._infer, files), "Nothing was changed.")
        return replace(files, folder=target)

    @property
    def _vectors(self) -> ModelFiles:
        return self._outputs(self.data)
