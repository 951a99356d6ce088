"""A kind of model as the frame knows it, and the families that are installed."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from workbench.data.dataset import Dataset
from workbench.errors import InputError, SpecError, WorkbenchError
from workbench.models.plans import Plan, all_on_the_gpu, plan_as_given, replan_as_given
from workbench.models.spec import Spec
from workbench.store import old_names
from workbench.store.files import Json
from workbench.store.old_names import StoredNames

GROUP, OUR_PACKAGE = "workbench.families", "embedding-workbench"
REGISTERING = f"Your own must be in a package that registers it under the entry point group {GROUP}."


class NotInstalled(InputError):
    """A run or a model belongs to a family that this environment lacks."""


@dataclass(frozen=True)
class Format:
    """A form of export. `writer` is a worker's function of a model's `ModelFiles` and a path."""

    writer: str
    suffixes: tuple[str, ...] = ()  # a folder has none
    refusal: str = ""  # for the models of other families


@dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    """A kind of model. A package registers one under the entry point group `workbench.families`.

    name: what its runs and models are stored under, so it must not change.
    data, spec, model: its subclasses of `Dataset`, `Spec` and `Model`; `wb.Model` itself will do.
    trainer: "module:function", which is imported in a worker only, and is given a `training`. None if its
        models are only read.
    plan: a function of the spec, the data, the bytes of memory on offer and `init`, which it must refuse if it has no
        use for it. It gives a dict such as {"settings": {"dim": 8, "epochs": 5}, "estimate": "500MB"}, with nothing
        left open, and the memory that the run needs. Its "disk" is the room for the checkpoints, by default that of
        their vectors of `dim` floats. Without a plan, the spec is taken as it is.
    files: that the trainer writes into each checkpoint, to be kept beside the vectors. See `Model.file`.
    views: the name of a module. It may define `model_view(model)` and `data_view(data)`, which give a widget, and
        `run_tabs(run)`, which gives a dict of widgets by title.
    has_vectors, is_default, defaults, changeable, replan, for_gpu, safe_lr, resuming_files, reader, exports: serve
        the built-in families, and may change.
    converters: likewise.

    >>> model.family.name, model.family.spec is wb.Embedding
    ('embedding', True)
    """

    name: str
    data: type[Dataset]
    spec: type[Spec[Any]]
    model: type[Any]
    trainer: str | None
    plan: Callable[[Any, Any, int, Any], Plan] = plan_as_given
    files: tuple[str, ...] = ()
    views: str = ""
    # What only the built-in families need so far, and is not public:
    has_vectors: bool = True  # in its checkpoints; a network's are computed afterwards
    is_default: bool = False  # among the families of its data, for a call without a spec
    defaults: Callable[[Any, Any, Any], Any] = lambda spec, data, init: spec  # that follow from the data or init
    changeable: tuple[str, ...] = ("epochs", "patience", "lr")  # on resuming
    replan: Callable[[Any, Json, Json, Any, int], Plan] = replan_as_given
    for_gpu: Callable[[Json, Any, int, int], Json] = all_on_the_gpu
    safe_lr: float = 0.01  # at most this is advised after diverging
    resuming_files: tuple[str, ...] = ()  # of a checkpoint, for where no checksums list them
    reader: str = "workbench.models.worker.vectors:StoredVectors"
    exports: Mapping[str, Format] = field(default_factory=dict)
    converters: Mapping[str, Callable[[Path], Path | None]] = field(default_factory=dict)  # of other tools' folders

    def __post_init__(self) -> None:
        can_train = self.trainer is None or ("__dataclass_fields__" in vars(self.spec) and ":" in self.trainer)
        if not (issubclass(self.data, Dataset) and can_train):
            raise SpecError(
                'A Family needs a Dataset class, a Spec that is a dataclass, and trainer="module:function".'
            )

    @property
    def _model_files(self) -> list[str]:
        return ["vectors.npy"] * self.has_vectors + list(self.files)

    @property
    def _stored_as(self) -> StoredNames:
        return old_names.FAMILIES.get(self.name) or StoredNames(f"train_{self.name}", self.name, self.name)


@cache
def installed() -> dict[Family, EntryPoint]:
    """Ours come first. One that cannot be loaded is left out, with a warning."""
    found: dict[Family, EntryPoint] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: package_of(entry) != OUR_PACKAGE):
        try:
            if not isinstance(family := entry.load(), Family):
                raise TypeError(f"{entry.value} is not a wb.Family")
            if any(other.name == family.name for other in found):
                raise ValueError(f"the name {family.name!r} is taken")
            found[family] = entry
        except (Exception, SystemExit) as error:
            problem = f"The model family {entry.name!r} cannot be loaded ({type(error).__name__}: {error})"
            warnings.warn(f"{problem}. Mend or uninstall the package {package_of(entry)}.", stacklevel=2)
    if not found:
        raise WorkbenchError(f"No model family is registered. In your clone of {OUR_PACKAGE}, run: pip install .")
    return found


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def family_for(data: object, spec: object = None) -> Family:
    """The family that trains this spec on this data or, without a spec, the data's usual one."""
    if not isinstance(data, Dataset):
        raise InputError(
            f"train takes imported data, and got {type(data).__name__}. Import it: wb.read_edges(...) or the like."
        )
    if not (fitting := [family for family in installed() if family.trainer and family.data._is_in(data.path)]):
        raise InputError(f"No installed model family trains on a {type(data).__name__}. {REGISTERING}")
    if not (chosen := [family for family in fitting if spec is None or type(spec) is family.spec]):
        names = dict.fromkeys("wb." * (package_of(installed()[f]) == OUR_PACKAGE) + f.spec.__name__ for f in fitting)
        raise SpecError(
            f"spec must be a {' or '.join(f'{name}(...)' for name in names)} for this data, and it is {spec!r}."
            + f" {REGISTERING}" * (isinstance(spec, Spec) and type(spec) not in (f.spec for f in installed()))
        )
    return _most_specific(chosen)


def stored_family(role: str, name: str, data: Path, package: str | None) -> Family:
    """The family that a run, a model or a sweep names. Where two share the name, the data decides."""
    if not (named := [family for family in installed() if getattr(family._stored_as, role) == name]):
        problem = f"is not installed. Install the package {package}"
        if package in (None, OUR_PACKAGE):
            problem = f"is not known to this release. Upgrade {OUR_PACKAGE}"
        elif package in map(package_of, entry_points(group=GROUP)):
            problem = f"cannot be loaded. Mend the package {package}, as the warning says"
        raise NotInstalled(f"The model family {name.removeprefix('train_')!r} {problem}, then restart the kernel.")
    return _most_specific([family for family in named if len(named) == 1 or family.data._is_in(data)])


def _most_specific(families: list[Family]) -> Family:
    return max(families, key=lambda family: (len(family.data.__mro__), family.is_default))
