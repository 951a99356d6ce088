"""Choose between the processors and a GPU."""

from workbench.errors import SpecError
from workbench.jobs.gpus import has_driver
from workbench.models.calls import ModelFiles
from workbench.models.model import read_model_manifest


def choose_device(wanted: str) -> str:
    if wanted == "cpu" or (wanted == "auto" and not has_driver()):
        return "cpu"
    import torch

    if torch.cuda.device_count() > int(wanted.partition(":")[2] or 0) and torch.cuda.is_available():
        return "cuda" if wanted == "auto" else wanted
    if wanted != "auto":
        raise SpecError(f'torch {torch.__version__} finds no device {wanted!r} here. Resume with device="cpu".')
    return "cpu"


def device_of(model: ModelFiles) -> str:
    """The one that trained it, if that is recorded and is here."""
    try:
        return choose_device(read_model_manifest(model.folder).get("device", "cpu"))
    except SpecError:
        return "cpu"
