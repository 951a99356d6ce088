"""The public names with their parameters. At a release, `python tests/surface.py > tests/released/NAME.json`."""

import argparse
import inspect
import json

import workbench as wb
from workbench import cli
from workbench.arrays.loading import LazyArray
from workbench.errors import Diagnosis
from workbench.models.family import installed


def parameters(function):
    """[name, kind, default] of each, or None for what is not called."""
    if not callable(function) or (isinstance(function, type) and issubclass(function, Exception)):
        return None
    listed = inspect.signature(function.__init__ if isinstance(function, type) else function).parameters.values()
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in listed]


def public_things():
    """What `wb` offers, and the classes of what it returns."""
    names = {name: getattr(wb, name) for name in wb.__all__}
    for module in ("datasets", "widgets"):
        names |= {f"{module}.{name}": getattr(getattr(wb, module), name) for name in getattr(wb, module).__all__}
    return names | {kind.__name__: kind for kind in (*(family.model for family in installed()), LazyArray, Diagnosis)}


def surface():
    found = {name: parameters(value) for name, value in public_things().items() if "." in name or name in wb.__all__}
    for title, kind in public_things().items():
        for base in kind.__mro__ if isinstance(kind, type) else ():
            for name in vars(base) if base.__module__.startswith("workbench") else ():
                if not name.startswith("_") and name not in (
                    "act",
                    "follow",
                    "is_watched",
                    "refresh",
                ):  # not documented
                    found[f"{title}.{name}"] = parameters(getattr(kind, name))
    commands = next(action for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction))
    for command, parser in commands.choices.items():
        found |= {f"workbench {command} {flag}": None for action in parser._actions for flag in action.option_strings}
    return found


if __name__ == "__main__":
    lines = (f" {json.dumps(name)}: {json.dumps(own)}" for name, own in sorted(surface().items()))
    print("{", ",\n".join(lines), "}", sep="\n")
