"""The model of a neural network, whose vectors and predictions a worker computes once."""

from collections.abc import Callable
from dataclasses import replace

from workbench.data.dataset import Dataset
from workbench.jobs.calls import Output
from workbench.jobs.remote import Call
from workbench.jobs.tasks import write_in_worker
from workbench.models.calls import ModelFiles
from workbench.models.model import MANIFEST, Model
from workbench.store import home
from workbench.store.checksums import checked, find_damage, was_stored
from workbench.store.files import Json, stamp_of

NETWORK_FILES = ("weights.npz",)  # of the best epoch
NETWORK_RESUMING_FILES = ("latest.npz", "optimizer.npz")
OUTPUT_FILES = ("vectors.npy", "predictions.npy")


class NetworkModel(Model):
    """A trained neural network. Its vectors are the outputs of the last hidden layer."""

    _is_trusted = True  # whether code that its maker stored with it may run. `open_model` leaves that to its caller

    def __getstate__(self) -> Json:
        return {**super().__getstate__(), "_is_trusted": self._is_trusted}

    def __setstate__(self, state: Json) -> None:
        super().__setstate__(state)
        self._is_trusted = state.get("_is_trusted", True)

    def _inference(self, files: ModelFiles) -> Callable[[Output], Call[None]]:
        """Return the call that stores its vectors and predictions for the data in `files`."""
        raise NotImplementedError

    def _outputs(self, data: Dataset) -> ModelFiles:
        """Return where the vectors and predictions for all of `data` are, after computing them if they are not yet."""
        files = replace(self._files, data=data.path)
        written = stamp_of(checked(self._files.folder / MANIFEST))
        if data.path == self.data.path and was_stored(files.folder / OUTPUT_FILES[0]):  # an export that holds them
            for name in OUTPUT_FILES:
                checked(files.folder / name)
            return files
        target = home.cached("outputs", files, written, size=data._folder.num_entities * 2048)
        if not target.is_dir() or find_damage(target, (MANIFEST, *OUTPUT_FILES)):
            write_in_worker("The prediction", target, self._inference(files), "Nothing was changed.")
        return replace(files, folder=target)

    @property
    def _vectors(self) -> ModelFiles:
        return self._outputs(self.data)
