"""The columns of an edge list: what a sample of each holds, and the roles that the user gives them with `columns=`."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from workbench.errors import InputError, suggest
from workbench.graphs.worker.readers import column_names
from workbench.io.missing import is_missing
from workbench.io.worker import splits
from workbench.io.worker.numbers import is_date, is_number
from workbench.io.worker.table import Table

ROLES = ("head", "relation", "tail", "weight", "split")
ENOUGH_ROWS = 20  # for counts of distinct values to mean something
MOST_COLUMNS = 40  # that are looked at, beside those that are named for a role
WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+(\.0+)?")  # pandas writes 7.0 once a column has had a missing value
DATE_IN_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
UNIX_SECONDS = (3e8, 2.2e9)  # from 1979 to 2039

Roles = dict[str, int]  # the position of each role's column
Choice = list[str | int | None] | dict[str, str | int] | None  # what `columns=` takes


@dataclass(eq=False)
class Column:
    """A sample of one column. `name` is empty if it has none."""

    index: int
    name: str
    cells: list[str]

    @cached_property
    def values(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def numbers(self) -> list[float]:
        """The distinct numbers in order. There are none if it holds text, beyond a rare stray such as "n/a"."""
        words = {value for value in self.values if not is_number(value) or value.count(".") + value.count(",") > 1}
        if not all(map(is_missing, words)) and sum(cell in words for cell in self.cells) * ENOUGH_ROWS > len(
            self.cells
        ):
            return []
        return sorted({float(value.replace(",", ".")) for value in self.values - words})

    @cached_property
    def is_whole(self) -> bool:
        return bool(self.numbers) and all(number.is_integer() for number in self.numbers)

    @property
    def is_fractional(self) -> bool:
        return bool(self.numbers) and not self.is_whole

    @cached_property
    def holds_times(self) -> bool:
        if all(map(is_date, self.values)) or all(map(DATE_IN_DIGITS.fullmatch, self.values)):
            return True
        low, high = UNIX_SECONDS
        units = (1, 1e3, 1e6, 1e9)
        return bool(self.numbers) and any(low * u < self.numbers[0] and self.numbers[-1] < high * u for u in units)

    @property
    def holds_years(self) -> bool:
        return self.is_whole and self.numbers[0] >= 1800 and self.numbers[-1] <= 2100

    @property
    def may_hold_times(self) -> bool:
        """Whether it holds years, or only rises, as the seconds in a log do."""
        if self.holds_years:
            return True
        return len(self.numbers) >= ENOUGH_ROWS and self.numbers[-1] > 1 and self.only_rises

    @property
    def only_rises(self) -> bool:
        if len(self.numbers) < len(self.values):
            return False
        return all(a <= b for a, b in pairwise(float(cell.replace(",", ".")) for cell in self.cells if cell))

    @property
    def holds_ratings(self) -> bool:
        """Whether it holds whole or half stars, up to ten."""
        return len(self.numbers) > 1 and set(self.numbers) <= {halves / 2 for halves in range(1, 21)}

    @property
    def holds_splits(self) -> bool:
        return {value.lower() for value in self.values} <= splits.WORDS.keys()

    @property
    def counts_rows(self) -> bool:
        top = self.cells[:1000]
        return len(top) > 4 and self.is_whole and top == [str(int(self.numbers[0]) + n) for n in range(len(top))]

    @property
    def is_filler(self) -> bool:
        """Whether it is one mark throughout, such as a dot that ends each row."""
        return len(self.values) == 1 and not re.search(r"\w", self.cells[0])

    @property
    def is_patchy(self) -> bool:
        return self.cells.count("") > max(1, len(self.cells) / 5)

    @property
    def is_unique(self) -> bool:
        return len(self.values) == len(self.cells)

    def is_like(self, other: "Column") -> bool:
        """Return whether both hold the same kind of names. Small numbers meet by chance, so they go by their range."""
        share = len(self.values & other.values) / min(len(self.values), len(other.values))
        if not self.numbers and not other.numbers:
            return share > 0.1
        if not self.is_whole or not other.is_whole or min(len(self.values), len(other.values)) <= 10:
            return False
        low, high = sorted((self.numbers[-1], other.numbers[-1]))
        return low >= 0.75 * high or (share > 0.1 and min(self.numbers[0], other.numbers[0]) > 1000)


def sampled_columns(table: Table) -> dict[int, Column]:
    """Return the columns that hold any value, by their position. Call this before the table's blocks are read."""
    rows, names = table.spread(), table.column_names
    wanted = {*table.used_columns[:MOST_COLUMNS], *column_names.named_roles(names).values()}
    columns = [Column(index, names[index], [row[index] for row in rows]) for index in sorted(wanted)]
    return {column.index: column for column in columns if column.values}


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
    if not {"head", "tail"} <= by_role.keys() <= set(ROLES):
        raise InputError(f"columns= needs head and tail, and may have relation, weight, split. It has {list(by_role)}.")
    roles = {role: _position(table, column) for role, column in by_role.items()}
    if len(set(roles.values())) < len(roles):
        raise InputError(f"columns={by_role!r} gives one column two roles.")
    return roles


def _by_role(header: list[str], width: int, choice: list[str | int | None]) -> dict[str, str | int]:
    """Turn a list into a dict. It has a role for each column, or else columns in the order of ROLES."""
    strays = [item for item in choice if item is not None and item not in ROLES]
    if not strays:
        are_names = len(choice) != width and set(choice) <= set(header)
        return {str(role): role if are_names else index for index, role in enumerate(choice) if role}
    if {"head", "tail"} <= set(choice) and set(choice).isdisjoint(header):
        raise InputError(f"{strays[0]!r} in columns= is no role ({', '.join(ROLES)}). Put None in its place.")
    columns = [item for item in choice if item is not None]
    if not 2 <= len(columns) == len(choice) <= 4:
        raise InputError(f"columns={choice!r} must list roles ({', '.join(ROLES)}) or None.")
    return dict(zip(("head", "tail") if len(columns) == 2 else ROLES, columns, strict=False))


def _position(table: Table, column: str | int) -> int:
    if isinstance(column, int):
        if not 0 <= column < table.width:
            raise InputError(f"columns= asks for column {column}, counted from 0, and {table.label} has {table.width}.")
        return column
    names = table.header or table.sample[0]
    if not table.header or column not in names:
        raise InputError(f"{table.label} has no column {column!r}. {suggest(column, [*names, *ROLES])}")
    return names.index(column)
