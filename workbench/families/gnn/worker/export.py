"""Export a network that the user wrote, with its vectors and predictions, so that opening it need not run its code."""

import shutil
from pathlib import Path, PureWindowsPath
from types import CodeType, FunctionType
from typing import Any

from workbench.families.gnn import calls
from workbench.families.gnn.worker.own_code import load_builder
from workbench.jobs.calls import Output
from workbench.jobs.folder import PICKLE
from workbench.jobs.pickling import Packer
from workbench.jobs.processes import python_version
from workbench.models.calls import ModelFiles
from workbench.models.model import MANIFEST
from workbench.models.networks import NETWORK_FILES, OUTPUT_FILES
from workbench.models.worker.export import copy_parts
from workbench.store.checksums import checked, seal
from workbench.store.files import write_json


@calls.export_custom_network.implementation
def export_custom_network(
    model: ModelFiles, outputs: Path, data_files: list[str], search_path: list[str] | None, output: Output
) -> None:
    """Copy the model, its data and its outputs to `output`, and add the code that builds the network.

    outputs: the folder with the vectors and predictions that `infer` has stored.
    data_files: the names of the files of its graph.
    search_path: where the kernel finds modules, which the code may need.
    """
    copy_parts(model, [MANIFEST, *NETWORK_FILES], [], data_files, output.staged)
    for name in OUTPUT_FILES:
        shutil.copyfile(checked(outputs / name), output.staged / name)
    source = checked(model.root / "inputs")
    target = output.staged / "inputs"
    target.mkdir(exist_ok=True)
    if outputs == model.folder:  # it is an export already, so its code is copied without being unpickled
        for path in filter(Path.is_file, source.iterdir()):
            shutil.copyfile(path, target / path.name)
    else:
        with (target / PICKLE).open("wb") as file:
            _PathlessPacker(file, target, set()).dump({"model": load_builder(source, search_path)})
        write_json(target / "origin.json", {"python": python_version(), "path": []})
    seal(output.staged)  # writes the checksums
    output.publish()


class _PathlessPacker(Packer):
    """Pickles code with the names of its files, and not the folders that they were in."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):
            return super().reducer_override(_without_folders(value))
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            _, (_, module_globals, *_), (_, attributes), *_ = reduced  # cloudpickle's copies, and no real module's
            for copied in (module_globals, attributes["__globals__"]):
                copied.pop("__path__", None)
                if file := copied.get("__file__"):
                    copied["__file__"] = _file_name(file)
        return reduced


def _without_folders(code: CodeType) -> CodeType:
    constants = (_without_folders(value) if isinstance(value, CodeType) else value for value in code.co_consts)
    return code.replace(co_filename=_file_name(code.co_filename), co_consts=tuple(constants))


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # a Windows path takes either kind of slash
