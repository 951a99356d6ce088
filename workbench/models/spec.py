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

# The meanings of settings that every family has.
EPOCHS = "Passes over the data; if given, all are run unless `patience` is too"
PATIENCE = "Stop after so many epochs without a better validation figure"
SEED = "Seed of every random choice. With `threads=1`, a run repeats to the bit"

Trained = TypeVar("Trained")  # the class of a spec's models


@dataclass(frozen=True)
class Setting:
    """What one setting means, what it may hold, and its default. `Spec.setting` explains most fields."""

    meaning: str
    kind: type | Sequence[str]
    chosen: Any = None  # a value or, where that depends on the data, words
    least: float = 0
    above: bool = False
    below: float = math.inf
    listed: bool = False
    by_relation: bool = False  # a dict by relation name is allowed too
    or_code: bool = False  # as is a class or function

    @property
    def words(self) -> Sequence[str]:
        return () if isinstance(self.kind, type) else self.kind

    @property
    def is_constant(self) -> bool:
        return not isinstance(self.chosen, str) or self.chosen in self.words

    @property
    def default(self) -> str:
        return repr(self.chosen).replace("'", '"') if self.is_constant else self.chosen

    @property
    def values(self) -> str:
        """What it may hold, in words."""
        bound = f"above {self.least:g}" if self.above else f"{self.least:g} or more"
        bound += f" and below {self.below:g}" * math.isfinite(self.below)
        kinds: dict[object, str] = {bool: "True or False", str: "Text", int: f"A whole number, {bound}"}
        one = ", ".join(f'"{word}"' for word in self.words) or kinds.get(self.kind, f"A number, {bound}")
        more = {"a list": self.listed, "a dict by relation": self.by_relation, "your own code": self.or_code}
        return "; or ".join([one, *(text for text, applies in more.items() if applies)])

    def describe(self) -> str:
        return f"{self.meaning}. {self.values}. Default: {self.default}."

    def check(self, name: str, value: object) -> object:
        if self.or_code and callable(value):
            return value
        if self.by_relation and isinstance(value, Mapping):
            return {str(key): self._check_one(f"{name}[{key!r}]", one) for key, one in value.items()}
        if self.listed:
            values = value if isinstance(value, list | tuple) else [value]
            return tuple(self._check_one(f"{name}[{index}]", one) for index, one in enumerate(values))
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
        number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
        if not math.isfinite(number) or number < self.least or (self.above and number == self.least):
            bound = f"above {self.least:g}" if self.above else f"{self.least:g} or more"
            raise SpecError(f"{name}={value!r} must be a finite number, {bound}.")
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
    ...     dim: int = wb.Spec.setting("Floats in a vector", int, default=8, least=1)
    >>> Factors(dim=0)
    Traceback (most recent call last):
    workbench.errors.SpecError: dim=0 must be a whole number, 1 or more.
    """

    def __init_subclass__(cls) -> None:
        """List the settings in the docstring, ahead of its example."""
        own = {name: value.metadata for name, value in vars(cls).items() if isinstance(value, Field)}
        lines = (f"{name}: {facts['setting'].describe()}" for name, facts in own.items() if "setting" in facts)
        listing = "\n".join(textwrap.fill(line, 116, subsequent_indent="    ") for line in lines)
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

        >>> wb.Spec.setting("The kind of start", ("random", "svd"), default="svd").default
        'svd'
        """
        setting = Setting(meaning, kind, default if chosen is None else chosen, **limits)
        return field(default=default, hash=not setting.by_relation, metadata={"setting": setting})

    def __new__(cls, *_: object, **settings: object) -> Self:
        for name in settings.keys() - {own.name for own in fields(cls)}:
            raise SpecError(f"{cls.__name__} has no setting {name!r}. {suggest(name, settings_of(cls))}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for own in fields(self):
            value = getattr(self, own.name)
            if "setting" in own.metadata and (value is not None or own.default is not None):
                object.__setattr__(self, own.name, own.metadata["setting"].check(own.name, value))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._given().items())})"

    def _given(self) -> Json:
        return {name: value for name, value in vars(self).items() if value is not None}

    def _check_trial(self, data: Any) -> None:
        """Raise SpecError if a run of this spec would have no validation figure for a sweep to compare."""

    def _title(self) -> str:
        """What a run is named after."""
        model = getattr(self, "model", type(self))
        return model if isinstance(model, str) else getattr(model, "__name__", "a network")

    def _code(self) -> Json:
        """The settings that are the user's own classes or functions, which travel as a pickle."""
        return {name: value for name, value in vars(self).items() if callable(value)}


def settings_of(spec: type[Spec[Any]]) -> dict[str, Setting]:
    return {own.name: own.metadata["setting"] for own in fields(spec) if "setting" in own.metadata}


def constant_defaults(spec: type[Spec[Any]]) -> Json:
    return {name: own.chosen for name, own in settings_of(spec).items() if own.is_constant}


setting = Spec.setting
