"""The columns of an edge list: what a sample of each holds, and the roles that the user gives them with `columns=`."""

import re

import numpy as np

from workbench.errors import InputError
from workbench.graphs.periods import unix_unit
from workbench.graphs.worker.readers import column_names
from workbench.io.missing import is_missing
from workbench.io.worker.joins import position_of
from workbench.io.worker.numbers import is_date, is_number
from workbench.io.worker.table import Table

ROLES = ("head", "relation", "tail", "weight", "split")
ENOUGH_ROWS = 20  # for counts of distinct values to mean something
FEW_VALUES = 10  # a column with no more is hardly one of entities, if it may be something else
MOST_COLUMNS = 40  # that are looked at, beside those that are named for a role
DATE_IN_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
STARS = {halves / 2 for halves in range(1, 21)}

Roles = dict[str, int]  # the position of each role's column
Choice = list[str | int | None] | dict[str, str | int] | None  # what `columns=` takes


class Column:
    """A sample of one column. `name` is empty if it has none, and so is `role` unless the name gives one."""

    def __init__(self, index: int, name: str, role: str, cells: list[str]) -> None:
        self.index, self.name, self.role, self.cells = index, name, role, cells
        self.meaning = column_names.meaning_of(name)
        self.values = set(cells) - {""}
        self.has_enough_rows = len(cells) >= ENOUGH_ROWS
        self.is_varied = len(self.values) > FEW_VALUES
        self.is_unique = len(self.values) == len(cells)
        self.is_patchy = cells.count("") > max(1, len(cells) / 5)
        self.is_filler = len(self.values) == 1 and not re.search(r"\w", cells[0])  # such as a dot that ends each row

        in_order = _numbers_in(cells)
        self.numbers = numbers = sorted(set(in_order))
        self.is_whole = bool(numbers) and all(number.is_integer() for number in numbers)
        self.is_fractional = bool(numbers) and not self.is_whole
        self.only_rises = bool(numbers) and in_order == sorted(in_order)
        self.counts_rows = len(numbers) > 4 and self.is_whole and set(np.diff(in_order[:1000])) == {1}
        self.holds_ratings = len(numbers) > 1 and STARS.issuperset(numbers)
        self.holds_years = self.is_whole and numbers[0] >= 1800 and numbers[-1] <= 2100
        are_dates = all(map(is_date, self.values)) or all(map(DATE_IN_DIGITS.fullmatch, self.values))
        are_unix_times = bool(numbers) and unix_unit(numbers[0]) == unix_unit(numbers[-1]) is not None
        self.holds_times = bool(self.values) and (are_dates or are_unix_times)

    def is_like(self, other: "Column") -> bool:
        """Return whether both hold the same kind of names. Small numbers meet by chance, so they go by their range."""
        share_names = len(self.values & other.values) > min(len(self.values), len(other.values)) / 10
        if not self.numbers and not other.numbers:
            return share_names
        if not all(column.is_whole and column.is_varied for column in (self, other)):
            return False
        low, high = sorted((self.numbers[-1], other.numbers[-1]))
        return low >= 0.75 * high or (share_names and min(self.numbers[0], other.numbers[0]) > 1000)


def _numbers_in(cells: list[str]) -> list[float]:
    """Return the cells that are numbers, or none if the column holds text, beyond a rare stray such as "n/a"."""
    words = {cell for cell in set(cells) - {""} if not is_number(cell) or cell.count(".") + cell.count(",") > 1}
    if sum(cell in words for cell in cells) > len(cells) / ENOUGH_ROWS and not all(map(is_missing, words)):
        return []
    return [float(cell.replace(",", ".")) for cell in cells if cell and cell not in words]


def sampled_columns(table: Table) -> dict[int, Column]:
    """Return the columns that hold a value or are named as ends, by position. Call this before `table.blocks`."""
    rows, names = table.spread(), table.column_names
    role_at = {index: role for role, index in column_names.named_roles(names).items()}
    wanted = sorted({*table.used_columns[:MOST_COLUMNS], *role_at})
    columns = (Column(index, names[index], role_at.get(index, ""), [row[index] for row in rows]) for index in wanted)
    return {column.index: column for column in columns if column.values or column.role in ("head", "tail")}


def as_choice(table: Table, roles: Roles) -> Choice:
    """Return what to pass as `columns=` for these roles."""
    names = table.column_names
    role_at = dict(sorted((roles[role], role) for role in ROLES if role in roles))
    if all(names[index] and names.count(names[index]) == 1 for index in role_at):
        return {role: names[index] for index, role in role_at.items()}
    if table.width > 8:
        return {role: index for index, role in role_at.items()}
    return [role_at.get(index) for index in range(table.width)]


def chosen_roles(table: Table, choice: list[str | int | None] | dict[str, str | int]) -> Roles:
    """Return the roles that `columns=` gives, or raise InputError if it does not fit the table."""
    by_role = _by_role(table.header or [], table.width, choice) if isinstance(choice, list) else choice
    roles = {role: position_of(table, column, f"In columns=, {role}") for role, column in by_role.items()}
    if not {"head", "tail"} <= roles.keys() <= set(ROLES) or len(set(roles.values())) < len(roles):
        wanted = "head and tail, and may have relation, weight and split"
        time = " Give the column of times as time=." if any(map(_is_time, roles)) else ""
        raise InputError(f"columns={choice!r} needs {wanted}, each in a column of its own.{time}")
    return roles


def _is_time(word: str | int) -> bool:
    return column_names.meaning_of(str(word)) == "time"


def _by_role(header: list[str], width: int, choice: list[str | int | None]) -> dict[str, str | int]:
    """Turn a list into a dict. It has a role for each column, or else columns in the order of ROLES."""
    strays = [item for item in choice if item is not None and item not in ROLES]
    if not strays:
        are_names = len(choice) != width and set(choice) <= set(header)
        return {str(role): role if are_names else index for index, role in enumerate(choice) if role}
    columns = [item for item in choice if item is not None]
    has_roles = {"head", "tail"} <= set(choice) and set(choice).isdisjoint(header)
    if has_roles or not 2 <= len(columns) == len(choice) <= 4:
        time = f" To split by it, pass time={choice.index(strays[0])}." if _is_time(strays[0]) else ""
        raise InputError(f"{strays[0]!r} in columns= is no role ({', '.join(ROLES)}). Put None in its place.{time}")
    return dict(zip(("head", "tail") if len(columns) == 2 else ROLES, columns, strict=False))
