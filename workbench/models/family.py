"""`Family`, which describes a kind of model to the rest of the workbench, and the families that are installed."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from workbench.data.dataset import Dataset
from workbench.errors import InputError, SpecError, WorkbenchError
from workbench.models.advice import Advice, default_advice
from workbench.models.plans import Plan, all_on_the_gpu, plan_as_given, replan_as_given, spec_as_given
from workbench.models.spec import Spec
from workbench.store import old_names
from workbench.store.files import Json
from workbench.store.old_names import StoredNames

GROUP = "workbench.families"
OUR_PACKAGE = "embedding-workbench"
HOW_TO_REGISTER = f"Your own must be in a package that registers it under the entry point group {GROUP}."


class NotInstalled(InputError):
    """A run or a model belongs to a family that this environment lacks."""


@dataclass(frozen=True)
class Format:
    """A format that `Model.export` can write."""

    writer: str  # "module:function", which a worker calls with a model's `ModelFiles` and the path to write
    suffixes: tuple[str, ...] = ()  # a format that is a folder has none
    refusal: str = ""  # the error for a model of another family


@dataclass(frozen=True, kw_only=True, eq=False)
class Family:
    """A kind of model. A package registers one under the entry point group `workbench.families`.

    The first five fields are enough to train, resume, sweep, map and export. The built-in families are made of these
    same fields. CONTRIBUTING.md lists what a trainer's `training` offers.

    name: what its runs and models are stored under, so it must not change.
    data, spec, model: its subclasses of `Dataset`, `Spec` and `Model`; `wb.Model` itself will do.
    trainer: "module:function", which is imported in a worker only, and is given a `training`. None if its
        models are only read.
    is_default: whether `wb.train(data)` takes it, of the families that train on the same kind of data.
    defaults: a function of the spec, the data and `init`, which gives the spec to plan for. It fills in what must be
        known before the plan, such as the `model` that a run is named after.
    plan: a function of the spec, the data, the bytes of memory on offer and `init`, which it must refuse if it has no
        use for it. It gives a dict such as {"settings": {"dim": 8, "epochs": 5}, "estimate": "500MB"}, with nothing
        left open, and the memory that the run needs. Its "disk" is the room for the checkpoints, by default that of
        their vectors of `dim` dimensions. It may also have a "remedy" for too little memory, a "warning" for the user,
        "scratch" files to remove whenever the worker ends, "is_distributed" if it uses all of a cluster's workers, and
        keys of its own for the trainer. Without a plan, the spec is taken as it is.
    replan: a function of the spec's class, the stored plan, the settings that `resume` changes, the data and the bytes
        of memory on offer. It gives the plan's new values. By default the changes are taken as they are.
    for_gpu: a function of the plan, the data, and the bytes on offer on the host and on the GPU. It gives the plan's
        new values with a "device_estimate" in bytes, or None to stay on the CPU. By default the GPU needs the whole
        "estimate".
    advice: a function of a failed run's settings. It gives a dict whose "after_diverging" is the settings to resume
        with, and whose "for_a_full_gpu" is words such as "smaller batches". By default it advises a lower `lr`.
    files: that the trainer writes into each checkpoint, to be kept beside the vectors. See `Model.file`.
    resuming_files: those of a checkpoint that only resuming needs. They are looked for if it has no checksums.
    has_vectors: False if checkpoints have no vectors, because the `model` class computes them when they are asked for.
    reader: "module:class" that reads the vectors in a worker: `workbench.models.worker.vectors.StoredVectors`, or
        a subclass of it.
    exports: more formats for `Model.export`, as a `workbench.models.family.Format` by name.
    converters: for `open_model`, functions that turn another tool's folder into an export and give its path, or None
        for any other folder. Each one's key describes the folders that it takes.
    views: the name of a module. It may define `model_view(model)` and `data_view(data)`, which give a widget, and
        `run_tabs(run)`, which gives a dict of widgets by title. For a run's report and picture, it may define
        `report_section(run)` and `run_inset(run)`: see `workbench_widgets.core.family_views`.

    >>> model.family.name, model.family.spec is wb.Embedding
    ('embedding', True)
    """

    name: str
    data: type[Dataset]
    spec: type[Spec[Any]]
    model: type[Any]
    trainer: str | None
    is_default: bool = False
    # Planning a run
    defaults: Callable[[Any, Any, Any], Any] = spec_as_given
    plan: Callable[[Any, Any, int, Any], Plan] = plan_as_given
    replan: Callable[[Any, Plan, Json, Any, int], Plan] = replan_as_given
    for_gpu: Callable[[Plan, Any, int, int], Plan | None] = all_on_the_gpu
    advice: Callable[[Json], Advice] = default_advice
    # Storing and showing its models
    files: tuple[str, ...] = ()
    resuming_files: tuple[str, ...] = ()
    has_vectors: bool = True
    reader: str = "workbench.models.worker.vectors:StoredVectors"
    exports: Mapping[str, Format] = field(default_factory=dict)
    converters: Mapping[str, Callable[[Path], Path | None]] = field(default_factory=dict)
    views: str = ""

    def __post_init__(self) -> None:
        can_train = self.trainer is None or ("__dataclass_fields__" in vars(self.spec) and ":" in self.trainer)
        if not (issubclass(self.data, Dataset) and can_train):
            raise SpecError(
                'A Family needs a Dataset class, a Spec that is a dataclass, and trainer="module:function".'
            )

    @property
    def _model_files(self) -> list[str]:
        """The files of a checkpoint that a model needs, beside its manifest."""
        return ["vectors.npy", *self.files] if self.has_vectors else list(self.files)

    @property
    def _stored_as(self) -> StoredNames:
        """The names under which its runs, models and sweeps are stored."""
        return old_names.FAMILIES.get(self.name) or StoredNames(f"train_{self.name}", self.name, self.name)


@cache
def installed() -> dict[Family, EntryPoint]:
    """Load all registered families, the built-in ones first. One that cannot be loaded is left out, with a warning."""
    families: dict[Family, EntryPoint] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: package_of(entry) != OUR_PACKAGE):
        try:
            family = entry.load()
            if not isinstance(family, Family):
                raise TypeError(f"{entry.value} is not a wb.Family")
            if any(other.name == family.name for other in families):
                raise ValueError(f"the name {family.name!r} is taken")
            families[family] = entry
        except (Exception, SystemExit) as error:
            problem = f"The model family {entry.name!r} cannot be loaded ({type(error).__name__}: {error})"
            warnings.warn(f"{problem}. Fix or uninstall the package {package_of(entry)}.", stacklevel=2)
    if not families:
        raise WorkbenchError(f"No model family is registered. In your clone of {OUR_PACKAGE}, run: pip install .")
    return families


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


def family_for(data: object, spec: object = None) -> Family:
    """Return the family that trains this spec on this data or, without a spec, the data's default family."""
    if not isinstance(data, Dataset):
        raise InputError(
            f"train takes imported data, and got {type(data).__name__}. Import it: wb.read_edges(...) or the like."
        )
    for_data = [family for family in installed() if family.trainer and family.data._is_in(data.path)]
    if not for_data:
        raise InputError(f"No installed model family trains on a {type(data).__name__}. {HOW_TO_REGISTER}")
    for_spec = [family for family in for_data if spec is None or type(spec) is family.spec]
    if not for_spec:
        raise SpecError(_explain_wrong_spec(spec, for_data))
    return _most_specific(for_spec)


def _explain_wrong_spec(spec: object, for_data: list[Family]) -> str:
    calls = []
    for family in for_data:
        prefix = "wb." if package_of(installed()[family]) == OUR_PACKAGE else ""
        calls.append(f"{prefix}{family.spec.__name__}(...)")
    message = f"spec must be a {' or '.join(dict.fromkeys(calls))} for this data, and it is {spec!r}."
    is_registered = any(type(spec) is family.spec for family in installed())
    if isinstance(spec, Spec) and not is_registered:
        return f"{message} {HOW_TO_REGISTER}"
    return message


def stored_family(role: str, name: str, data: Path, package: str | None) -> Family:
    """Return the family that a stored "run", "model" or "sweep" names. If two share the name, the data decides."""
    named = [family for family in installed() if getattr(family._stored_as, role) == name]
    if not named:
        problem = _explain_missing(package)
        raise NotInstalled(f"The model family {name.removeprefix('train_')!r} {problem}, then restart the kernel.")
    if len(named) == 1:
        return named[0]
    return _most_specific([family for family in named if family.data._is_in(data)])


def _explain_missing(package: str | None) -> str:
    if package in (None, OUR_PACKAGE):
        return f"is not known to this release. Upgrade {OUR_PACKAGE}"
    if package in map(package_of, entry_points(group=GROUP)):
        return f"cannot be loaded. Fix the package {package}, as the warning says"
    return f"is not installed. Install the package {package}"


def _most_specific(families: list[Family]) -> Family:
    """Return the family whose data class is the most derived. Of several such, return the default one."""
    return max(families, key=lambda family: (len(family.data.__mro__), family.is_default))
