"""Choose between the CPU and a GPU."""

from workbench.errors import SpecError
from workbench.jobs.gpus import has_driver
from workbench.models.calls import ModelFiles
from workbench.models.model import read_model_manifest


def choose_device(wanted: str) -> str:
    """Turn "auto" into "cuda" or "cpu". Raise SpecError if a GPU that is asked for by name cannot be used."""
    if wanted == "cpu" or (wanted == "auto" and not has_driver()):
        return "cpu"
    import torch

    from workbench.jobs.worker import gpus

    is_there = torch.cuda.is_available() and torch.cuda.device_count() > int(wanted.partition(":")[2] or 0)
    if wanted == "auto":
        return "cuda" if is_there and gpus.can_compute_on("cuda") else "cpu"
    if not is_there:
        raise SpecError(f'torch {torch.__version__} finds no device {wanted!r} here. Resume with device="cpu".')
    if not gpus.can_compute_on(wanted):
        raise SpecError(
            f"torch {torch.__version__} cannot compute on {wanted!r}: it has no kernels for that card, or the card is "
            'full. Resume with device="cpu".'
        )
    return wanted


def device_of(model: ModelFiles) -> str:
    """Return the device that trained the model, if that is recorded and can be used here, and else "cpu"."""
    try:
        return choose_device(read_model_manifest(model.folder)["device"])
    except SpecError:
        return "cpu"
