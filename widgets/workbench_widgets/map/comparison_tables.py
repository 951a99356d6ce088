"""The text of a comparison of two models: its summary, and the tables of the names that moved.

A name's overlap is the share of its nearest neighbours that are the same in both models; it has moved if that is
below 1. `differences.rows` has a row for each name that both models have, lowest overlap first, and a `row` or `rows`
here is an index into it. `side` is 0 for the first model and 1 for the second.
"""

from typing import Any

import numpy as np

from workbench.maps.comparison import Differences
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag
from workbench_widgets.core.names import titles

MOST_LISTED = 12
NEIGHBORS_IN_A_CELL = 3


def plain_summary(differences: Differences) -> str:
    statistics = "; ".join(f"{name}: {value}" for name, value in _statistics(differences).items())
    both = " and ".join(map(repr, differences.names))
    return f"{both} compared. {statistics}. {_sampling_note(differences)}".strip()


def summary(differences: Differences) -> Markup:
    title = tag("span", " and ".join(differences.names), cls="title")
    meaning = "A name's overlap is the share of its nearest neighbours that are the same in both. "
    explanation = markup.faint(meaning, _sampling_note(differences))
    return markup.join(title, markup.facts(_statistics(differences)), explanation)


def most_moved(differences: Differences) -> Markup:
    """List the names whose neighbours changed most. This is shown while nothing is selected."""
    moved = np.flatnonzero(differences.rows["overlap"].iloc[:MOST_LISTED] < 1)
    if not len(moved):
        return tag("h4", "Nothing moved: every name has the same neighbours in both.")
    overlap = differences.rows["overlap"]
    last = overlap.iloc[moved[-1]]
    tied = int((overlap == last).sum())
    ties = f"{tied:,} names have {last:.0%}: those whose neighbours went farthest are first. " if tied > 1 else ""
    hint = markup.faint(
        ties, "Click a row or a point for the neighbours that it kept, lost and gained. All rows are in .table."
    )
    return markup.join(tag("h4", "What moved most"), _table(differences, moved), hint)


def selected(differences: Differences, side: int, rows: np.ndarray, count: int) -> Markup:
    """Describe `count` points that are selected on one side's map. `rows` are those that both models have."""
    parts: list[object] = []
    if len(rows) < count:
        lacking = f"Only {differences.names[side]} has {count - len(rows):,} of the {count:,} selected."
        parts.append(tag("p", markup.faint(lacking)))
    if len(rows) == 1:
        parts.append(_neighbor_changes(differences, int(rows[0])))
    elif len(rows) > 1:
        mean = f" Their mean overlap is {differences.rows['overlap'].iloc[rows].mean():.0%}."
        parts.append(tag("h4", f"What moved most of the {len(rows):,} selected.", markup.faint(mean)))
        parts.append(_table(differences, rows[:MOST_LISTED]))
    return markup.join(*parts)


def _statistics(differences: Differences) -> dict[str, str]:
    statistics = {
        f"Mean overlap of the {differences.k} nearest": f"{differences.rows['overlap'].mean():.1%}",
        "By chance": f"{100 * differences.chance:.2g}%".replace("1e+02", "100"),
        "Names in both": f"{len(differences.rows):,}",
    }
    for model_name, count in zip(differences.names, differences.unshared, strict=True):
        statistics[f"Only in {model_name}"] = f"{count:,}"
    return statistics


def _sampling_note(differences: Differences) -> str:
    if differences.candidates < len(differences.rows):
        return f"Neighbours were sought among a sample of {differences.candidates:,} of the names."
    return ""


def _table(differences: Differences, rows: np.ndarray) -> Markup:
    """Tabulate these rows, each with its overlap and the nearest of the neighbours that it lost and gained."""

    def cells(row: int) -> list[Any]:
        changes = differences.changes(row)
        lost = ", ".join(_entity_names(differences, changes.lost[:NEIGHBORS_IN_A_CELL]))
        gained = ", ".join(_entity_names(differences, changes.gained[:NEIGHBORS_IN_A_CELL]))
        name = tag("button", *_entity_names(differences, [row]), **{"data-row": row})
        return [name, f"{differences.rows['overlap'].iloc[row]:.0%}", lost, gained]

    header = ["name", "overlap", *(f"near only in {model_name}" for model_name in differences.names)]
    return tag("div", markup.table(header, map(cells, rows.tolist())), cls="first-rows moved")


def _neighbor_changes(differences: Differences, row: int) -> Markup:
    """List all the neighbours that one name kept, lost and gained."""
    changes = differences.changes(row)
    first, second = differences.names
    groups = {
        "Near in both": changes.kept,
        f"Near only in {first}": changes.lost,
        f"Near only in {second}": changes.gained,
    }
    columns = [
        tag("div", tag("h4", f"{heading} ({len(rows)})"), ", ".join(_entity_names(differences, rows)))
        for heading, rows in groups.items()
    ]
    overlap = markup.faint(f" has an overlap of {differences.rows['overlap'].iloc[row]:.0%}.")
    title = tag("h4", *_entity_names(differences, [row]), overlap)
    return markup.join(title, tag("div", *columns, cls="side-by-side moved"))


def _entity_names(differences: Differences, rows: list[int]) -> list[str]:
    return titles(differences.rows.iloc[rows])
