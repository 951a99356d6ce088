"""Write the tables of docs/api.md from the docstrings. The site takes its full reference from here too.

Each table follows a comment such as `<!-- wb.train run.* -->`, whose patterns choose its rows.
"""

import argparse
import inspect
import re
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import workbench as wb
from workbench.cli import commands as cli
from workbench.families.cells.data import Cells
from workbench.families.cells.model import CellModel
from workbench.families.dna.model import SequenceModel
from workbench.families.embedding.model import EmbeddingModel
from workbench.families.gnn.link_model import LinkModel
from workbench.families.gnn.model import NodeModel
from workbench.families.reranker.model import RerankerModel
from workbench.families.vectors.model import VectorModel
from workbench.models.run import FamilyRun
from workbench.runs.registry import Runs
from workbench_widgets.map.comparison_view import Comparison

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
TABLE = re.compile(r"(?m)^<!-- (.+) -->\n(?:\n(?:\|.*\n)+)?")
# Most of these classes have no public name, so members are listed under what a variable might be called.
OWNERS: dict[str, type] = {
    "wb.Embedding": wb.Embedding,
    "wb.SequenceCNN": wb.SequenceCNN,
    "wb.Spec": wb.Spec,
    "data": wb.Dataset,
    "graph": wb.Graph,
    "cells": Cells,
    "sequences": wb.Sequences,
    "run": wb.Run,
    "runs": Runs,
    "sweep": wb.Sweep,
    "model": wb.Model,
    "embedding_model": EmbeddingModel,
    "reranker_model": RerankerModel,
    "cell_model": CellModel,
    "node_model": NodeModel,
    "link_model": LinkModel,
    "dna_model": SequenceModel,
    "vector_model": VectorModel,
    "map": wb.widgets.EmbeddingMap,
    "comparison": Comparison,
    "dashboard": wb.widgets.Dashboard,
    "curves": wb.widgets.Curves,
    "grid": wb.widgets.PartitionGrid,
}
OF_EVERY_VIEW = ("close", "refresh")  # the page tells of the first, and the second is not public
MOST_FLAGS = 10
Command = argparse.ArgumentParser


@cache
def public() -> dict[str, Any]:
    """All that the page must list, by its full name."""
    found = {f"wb.{name}": getattr(wb, name) for name in wb.__all__ if name != "datasets"}
    for module in ("datasets", "widgets"):
        found |= {f"wb.{module}.{name}": getattr(getattr(wb, module), name) for name in getattr(wb, module).__all__}
    for owner, kind in OWNERS.items():
        for name, member in vars(kind).items():
            if name[0] != "_" and name not in OF_EVERY_VIEW and hasattr(member, "__get__"):
                found[f"{owner}.{name}"] = getattr(kind, name)
    found |= {"run.family": FamilyRun.family, "wb.Dataset.create": found.pop("data.create")}
    commands = next(action for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction))
    for listed in commands._choices_actions:
        found[f"workbench.{listed.dest}"] = parser = commands.choices[listed.dest]
        parser.description = parser.description or f"{str(listed.help)[0].upper()}{str(listed.help)[1:]}."
    return found


def chosen(patterns: str) -> list[str]:
    found = [[name for name in public() if fnmatchcase(name, pattern)] for pattern in patterns.split()]
    if not all(found):
        raise SystemExit(f"{PAGE.name} lists {patterns.split()[found.index([])]}, which does not exist.")
    return [name for names in found for name in names]


def is_property(thing: object) -> bool:
    return isinstance(thing, property | cached_property)


def parameters(thing: Any) -> str:
    """As Python spells them, without their types."""
    if is_property(thing) or (isinstance(thing, type) and issubclass(thing, Exception)):
        return ""
    listed = inspect.signature(thing.__init__ if isinstance(thing, type) else thing).parameters.values()
    plain = [own.replace(annotation=own.empty) for own in listed if own.name != "self" and own.name[0] != "_"]
    return str(inspect.Signature(plain)).replace("'", '"')


def usage(command: Command) -> str:
    """Its arguments and the names of its flags, of which a long list is cut short."""
    given = [own.dest.upper() for own in command._actions if not own.option_strings]
    flags = [
        next(flag for flag in own.option_strings if flag[1] == "-") for own in command._actions if own.option_strings
    ]
    shown = [f"[{flag}]" for flag in flags if flag != "--help"]
    return " ".join([command.prog, *(shown if len(shown) <= MOST_FLAGS else [*shown[:2], "[...]"]), *given])


def short_call(name: str) -> str:
    """What the tables show."""
    thing, title = public()[name], re.sub(r"^wb\.|^\w+_(?=model\.)", "", name)
    if isinstance(thing, Command):
        return usage(thing)
    if isinstance(thing, type) and not name.startswith("wb.widgets."):
        has_settings = issubclass(thing, wb.Spec) and thing is not wb.Spec
        return title + re.sub(r"\*, .*", "*, ...)", parameters(thing)) * has_settings
    positional, star, keywords = parameters(thing).partition("*")
    return title + positional + star + keywords.replace("=None", "")


def summary(name: str) -> str:
    thing = public()[name]
    text = thing.description if isinstance(thing, Command) else inspect.getdoc(thing)
    return " ".join(str(text).partition("\n\n")[0].split())


def with_tables(page: str, link: str = "{call}") -> str:
    """The page with its tables up to date. `link` may make a link of a row's `call`, to its `name`."""
    listed = [name for patterns in TABLE.findall(page) for name in chosen(patterns)]
    if wrong := [name for name in public() if listed.count(name) != 1]:
        raise SystemExit(f"Each of these must be in exactly one table of {PAGE.name}: {', '.join(wrong)}.")

    def table(found: re.Match[str]) -> str:
        rows = [(link.format(call=f"`{short_call(name)}`", name=name), summary(name)) for name in chosen(found[1])]
        cells = ([cell.replace("|", r"\|") for cell in row] for row in [("name", "summary"), ("---", "---"), *rows])
        return f"<!-- {found[1]} -->\n\n" + "".join(f"| {call} | {text} |\n" for call, text in cells)

    return TABLE.sub(table, page)


def in_full(name: str) -> str:
    """A whole docstring, in Sphinx's Markdown."""
    if isinstance(thing := public()[name], Command):
        return f"({name})=\n### {thing.prog}\n\n```text\n{thing.format_help()}```\n"
    text, prompt, example = str(inspect.getdoc(thing)).partition(">>>")
    parts = []
    for paragraph in text.strip().split("\n\n"):
        is_listing = re.match(r"\w+(, \w+)*: ", paragraph) and parts
        parts.append(re.sub(r"(?m)^(\w+(?:, \w+)*): ", r"- **\1**: ", paragraph) if is_listing else paragraph)
    parts += [f"```pycon\n{prompt}{example}\n```"] * bool(prompt)
    kind = "attribute" if is_property(thing) else "class" if isinstance(thing, type) else "function"
    return f"````{{py:{kind}}} {name}{parameters(thing)}\n\n" + "\n\n".join(parts) + "\n````\n"


def reference(page: str) -> str:
    """Every docstring, under the page's headings and in its order."""
    parts = re.findall(r"(?m)^(##+ .+)$|^<!-- (.+) -->$", page)
    return "\n\n".join(heading or "\n".join(map(in_full, chosen(patterns))) for heading, patterns in parts)


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text("utf-8")), "utf-8")
