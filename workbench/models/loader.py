"""Open a stored model: an export, a run's folder or another tool's checkpoint."""

from pathlib import Path

from workbench.data.layout import DataFolder
from workbench.errors import InputError
from workbench.jobs.folder import JobFolder
from workbench.models.family import installed
from workbench.models.model import MANIFEST, Model, model_at
from workbench.models.networks import NetworkModel
from workbench.models.run import ModelRun
from workbench.store.files import PathLike, user_path


def open_model(path: PathLike, *, trust: bool = False) -> Model:
    """Open a stored model: an export, that of a run (also a failed one), or PyTorch-BigGraph's.

    path: a folder from `model.export`, a run's folder (for its best model so far), or a PyTorch-BigGraph checkpoint.
    trust: let a network that its maker wrote run its code, which can do anything on this machine. An export's vectors
        and predictions, and all built-in models, work without that.

    >>> wb.open_model(model.export("shared-model")).vectors().equals(model.vectors())
    True
    """
    if not isinstance(trust, bool):
        raise InputError(f"trust= is True or False, and it is {trust!r}.")
    model = _model_in(user_path(path))
    if isinstance(model, NetworkModel):
        model._is_trusted = trust
    return model


def _model_in(folder: Path) -> Model:
    if (folder / "attempts").is_dir() and JobFolder(folder).read_manifest()["kind"].startswith("train"):
        return ModelRun(folder)._best_model()
    if (folder / MANIFEST).exists() or DataFolder(folder / "graph").manifest_file.exists():
        return model_at(folder / "graph", folder, folder, folder.name)
    converters = {label: convert for family in installed() for label, convert in family.converters.items()}
    for convert in converters.values():
        if export := convert(folder):
            return model_at(export / "graph", export, export, folder.name)
    if folder.is_dir():
        problem = "holds no model"
    elif folder.exists():
        problem = "is a file, not a folder"
    else:
        problem = "does not exist"
    choices = ", or ".join(["a folder that model.export wrote, a run's folder", *converters])
    raise InputError(f"{folder} {problem}. Give {choices}.")
