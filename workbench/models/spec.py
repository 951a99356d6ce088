"""What all specs share: frozen settings, each with a rule that is checked in the cell that makes the spec."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Self

from workbench.errors import SpecError, suggest
from workbench.files import Json
from workbench.units import whole_number


@dataclass(frozen=True)
class Rule:
    """What one setting means and may hold: one of `words`, or a number of `kind` from `least` up."""

    help: str
    kind: type | None = None
    least: float = 0
    above: bool = False
    words: Sequence[str] = ()
    by_relation: bool = False  # a dict by relation name is allowed too
    listed: bool = False  # a list is wanted, though one value stands for a list of one
    below: float = math.inf

    def check(self, name: str, value: object) -> object:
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


def setting(rule: Rule, default: object = None) -> Any:
    return field(default=default, hash=not rule.by_relation, metadata={"rule": rule})


@dataclass(frozen=True, repr=False)
class Spec:
    """A setting left as None is chosen from the data."""

    def __new__(cls, *_: object, **settings: object) -> Self:
        for name in settings.keys() - {own.name for own in fields(cls)}:
            raise SpecError(f"{cls.__name__} has no setting {name!r}. {suggest(name, cls._rules())}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for own in fields(self):
            value = getattr(self, own.name)
            if "rule" in own.metadata and (value is not None or own.default is not None):
                object.__setattr__(self, own.name, own.metadata["rule"].check(own.name, value))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._shown().items())})"

    def _given(self) -> Json:
        return {name: value for name, value in vars(self).items() if value is not None}

    def _shown(self) -> Json:
        """The arguments that would make this spec again."""
        return self._given()

    def _suited_to(self, data: Any, init: Any = None) -> Self:
        """With the choices made that follow from the kind of data, or from the model to start from."""
        return self

    def _title(self) -> str:
        """What a run is named after."""
        return str(getattr(self, "model", type(self).__name__))

    @classmethod
    def _rules(cls) -> dict[str, Rule]:
        return {own.name: own.metadata["rule"] for own in fields(cls) if "rule" in own.metadata}
