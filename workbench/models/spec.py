"""What all specs share: frozen settings, each of which is checked in the cell that makes the spec."""

import inspect
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Real
from typing import Any, Generic, Self, TypeVar

from workbench.errors import SpecError, suggest
from workbench.store.files import Json
from workbench.units import whole_number

# The help texts of settings that every family has.
EPOCHS = "Passes over the data; if given, all are run unless `patience` is too"
PATIENCE = "Stop after so many epochs without a better validation metric"
SEED = "Seed of every random choice. With `threads=1`, a run repeats to the bit"

ALWAYS_CHANGEABLE = ("epochs", "patience", "lr")  # on resuming, in any spec that has them

Trained = TypeVar("Trained")  # the class of a spec's models


@dataclass(frozen=True)
class Setting:
    """What one setting means, what it may hold, and its default. `Spec.setting` explains the fields."""

    meaning: str
    kind: type | Sequence[str]
    chosen: Any = None  # the default: a value or, where that depends on the data, words that explain it
    least: float = 0
    above: bool = False
    below: float = math.inf
    listed: bool = False
    dict_by: str = ""
    or_code: bool = False
    changeable: bool = False

    @property
    def words(self) -> Sequence[str]:
        """The words that it may hold; none if it holds a number, a boolean or any text."""
        return () if isinstance(self.kind, type) else self.kind

    @property
    def is_constant(self) -> bool:
        """Whether `chosen` is the default value itself, and not an explanation."""
        return not isinstance(self.chosen, str) or self.chosen in self.words

    @property
    def default(self) -> str:
        """The default, as the help shows it."""
        return repr(self.chosen).replace("'", '"') if self.is_constant else self.chosen

    @property
    def values(self) -> str:
        """What it may hold, as the help shows it."""
        alternatives = [self._describe_one_value()]
        if self.listed:
            alternatives.append("a list")
        if self.dict_by:
            alternatives.append(f"a dict by {self.dict_by}")
        if self.or_code:
            alternatives.append("your own code")
        return "; or ".join(alternatives)

    @property
    def _lower_bound(self) -> str:
        return f"above {self.least:g}" if self.above else f"{self.least:g} or more"

    def _describe_one_value(self) -> str:
        if self.words:
            return ", ".join(f'"{word}"' for word in self.words)
        if self.kind is bool:
            return "True or False"
        if self.kind is str:
            return "Text"
        bounds = self._lower_bound
        if math.isfinite(self.below):
            bounds += f" and below {self.below:g}"
        return f"A whole number, {bounds}" if self.kind is int else f"A number, {bounds}"

    def describe(self) -> str:
        return f"{self.meaning}. {self.values}. Default: {self.default}."

    def check(self, name: str, value: object) -> object:
        """Return the value as a spec keeps it, or raise SpecError."""
        if self.or_code and callable(value):
            return value
        if self.dict_by and isinstance(value, Mapping):
            return {str(key): self._check_one(f"{name}[{key!r}]", item) for key, item in value.items()}
        if self.listed:
            items = value if isinstance(value, list | tuple) else [value]
            return tuple(self._check_one(f"{name}[{index}]", item) for index, item in enumerate(items))
        return self._check_one(name, value)

    def _check_one(self, name: str, value: object) -> object:
        if self.kind is bool:
            if not isinstance(value, bool):
                raise SpecError(f"{name}={value!r} must be True or False.")
            return value
        if self.words:
            if not isinstance(value, str) or value not in self.words:
                raise SpecError(f"{name}={value!r} is not known. {suggest(str(value).lower(), self.words)}")
            return value
        if self.kind is str:
            if not isinstance(value, str):
                raise SpecError(f"{name}={value!r} must be text.")
            return value
        if self.kind is int:
            return whole_number(name, value, int(self.least))
        return self._check_number(name, value)

    def _check_number(self, name: str, value: object) -> float:
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if not math.isfinite(number) or number < self.least or (self.above and number == self.least):
            raise SpecError(f"{name}={value!r} must be a finite number, {self._lower_bound}.")
        if number >= self.below:
            raise SpecError(f"{name}={value!r} must be below {self.below:g}.")
        return number


@dataclass(frozen=True, repr=False)
class Spec(Generic[Trained]):
    """The settings of a family: a frozen dataclass whose fields are checked where it is made, and listed by `help`.

    settings: the subclass's fields. `epochs`, `patience` and `lr` can change on resuming, and a `seed` of None is
        drawn at random.

    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True, repr=False)
    ... class Factors(wb.Spec):
    ...     dim: int = wb.Spec.setting("Dimensions of a vector", int, default=8, least=1)
    >>> Factors(dim=0)
    Traceback (most recent call last):
    workbench.errors.SpecError: dim=0 must be a whole number, 1 or more.
    """

    def __init_subclass__(cls) -> None:
        """List the settings in the docstring, ahead of its example."""
        entries = []
        for name, value in vars(cls).items():
            if isinstance(value, Field) and "setting" in value.metadata:
                entry = f"{name}: {value.metadata['setting'].describe()}"
                entries.append(textwrap.fill(entry, 116, subsequent_indent="    "))
        listing = "\n".join(entries)
        text, prompt, example = inspect.cleandoc(cls.__doc__ or "").partition(">>>")
        cls.__doc__ = "\n\n".join(filter(None, (text.strip(), listing, prompt + example)))

    @staticmethod
    def setting(
        meaning: str, kind: type | Sequence[str], chosen: Any = None, default: Any = None, **limits: Any
    ) -> Any:
        """A field of a spec, with its meaning, check and default.

        meaning: a sentence, without its full stop.
        kind: int, float, bool or str; or the words that are allowed.
        chosen: what the family's plan takes if the setting is left as None: a value, or words that explain it.
        default: its value otherwise.
        limits: `least` (0), `above=True` to exclude that, and `below`; `listed=True` for a list of such values.
            `dict_by="layer"` also allows a dict of them, whose keys name such things, and `or_code=True` a class or
            function. `changeable=True` lets `resume` change the setting.

        >>> wb.Spec.setting("The kind of start", ("random", "svd"), default="svd").default
        'svd'
        """
        setting = Setting(meaning, kind, default if chosen is None else chosen, **limits)
        return field(default=default, hash=not setting.dict_by, metadata={"setting": setting})

    def __new__(cls, *_: object, **settings: object) -> Self:
        """Refuse an unknown setting with a suggestion, before the dataclass's `__init__` can raise TypeError."""
        known = {spec_field.name for spec_field in fields(cls)}
        unknown = [name for name in settings if name not in known]
        if unknown:
            raise SpecError(f"{cls.__name__} has no setting {unknown[0]!r}. {suggest(unknown[0], settings_of(cls))}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for spec_field in fields(self):
            name = spec_field.name
            value = getattr(self, name)
            is_left_open = value is None and spec_field.default is None
            if "setting" in spec_field.metadata and not is_left_open:
                object.__setattr__(self, name, spec_field.metadata["setting"].check(name, value))

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self._given().items())
        return f"{type(self).__name__}({arguments})"

    def _given(self) -> Json:
        """Return the settings that are not None."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def _check_trial(self, data: Any) -> None:
        """Raise SpecError if a run of this spec would have no validation metric for a sweep to compare."""

    def _title(self) -> str:
        """Return the word that a run is named after by default."""
        model = getattr(self, "model", type(self))
        return model if isinstance(model, str) else getattr(model, "__name__", "a network")

    def _code(self) -> Json:
        """Return the settings that are the user's own classes or functions, which travel as a pickle."""
        return {name: value for name, value in vars(self).items() if callable(value)}


def settings_of(spec: type[Spec[Any]]) -> dict[str, Setting]:
    """Return the description of each setting of a spec's class, by name."""
    return {each.name: each.metadata["setting"] for each in fields(spec) if "setting" in each.metadata}


def constant_defaults(spec: type[Spec[Any]]) -> Json:
    """Return the defaults that do not depend on the data."""
    return {name: setting.chosen for name, setting in settings_of(spec).items() if setting.is_constant}


def changeable_settings(spec: type[Spec[Any]]) -> list[str]:
    """Return the names of the settings that may change when a run is resumed."""
    settings = settings_of(spec)
    names = [name for name in ALWAYS_CHANGEABLE if name in settings]
    return names + [name for name, setting in settings.items() if setting.changeable and name not in names]


setting = Spec.setting
