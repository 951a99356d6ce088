"""Open a stored model: an export, a run's folder or a PyTorch-BigGraph checkpoint."""

from pathlib import Path

from workbench.cells.model import CellModel
from workbench.embedding import pbg_config
from workbench.embedding.model import EmbeddingModel
from workbench.errors import InputError
from workbench.files import PathLike, user_path
from workbench.gnn.model import NodeModel
from workbench.graphs import pbg_layout, sources
from workbench.graphs.layout import GraphFolder
from workbench.graphs.readers import import_once
from workbench.jobs.errands import errand
from workbench.model import MANIFEST, Model, read_model_manifest
from workbench.model_run import ModelRun
from workbench.registry import open_run
from workbench.sequences.model import SequenceModel

FAMILIES: dict[str, type[Model]] = {"embedding": EmbeddingModel, "gnn": NodeModel, "cnn": SequenceModel}


def open_model(path: PathLike) -> Model:
    """A model from `model.export(folder)`, the best so far of a run's folder, or a PBG checkpoint folder."""
    folder = user_path(path)
    if (folder / "attempts").is_dir() and isinstance(run := open_run(folder), ModelRun):
        return run._best_model()
    if (folder / MANIFEST).exists() or GraphFolder(folder / "graph").manifest_file.exists():
        return _exported(folder, folder.name)
    for checkpoint in (folder, folder / "model"):
        if (checkpoint / "checkpoint_version.txt").is_file():
            return _exported(_convert_pbg(checkpoint), folder.name)
    problem = (
        "holds no model" if folder.is_dir() else "is a file, not a folder" if folder.exists() else "does not exist"
    )
    raise InputError(
        f"{folder} {problem}. Give a folder that model.export wrote, a run's folder, or a PyTorch-BigGraph "
        "checkpoint folder, which has checkpoint_version.txt."
    )


def model_at(graph: Path, folder: Path, beside: Path, name: str) -> Model:
    family = read_model_manifest(folder)["family"]
    if family not in FAMILIES:
        raise InputError(f"{folder} holds a model of the family {family!r}. Upgrade embedding-workbench to open it.")
    return (CellModel if family == "embedding" and GraphFolder(graph).is_cells else FAMILIES[family])(
        graph, folder, beside, name
    )


def _exported(folder: Path, name: str) -> Model:
    return model_at(folder / "graph", folder, folder, name)


def _convert_pbg(checkpoint: Path) -> Path:
    config = pbg_config.load(checkpoint)
    version = (checkpoint / "checkpoint_version.txt").read_text(errors="replace").strip()
    if not version.isdigit():
        raise InputError(f"{checkpoint / 'checkpoint_version.txt'} must hold a number, and it holds {version[:40]!r}.")
    options, files = pbg_layout.locate(checkpoint.parent, config, edges_are_optional=True)
    files["model"] = [sources.describe(file, file.name) for file in sorted(checkpoint.glob(f"*.v{version}.h5"))]
    options["options"]["spec"] = pbg_config.translate(config)
    with errand("import_pbg", "The import") as job:
        return import_once(job, "models", {**options, "checkpoint": str(checkpoint), "version": version}, files, None)
