"""A table that does not say what it is. The reading that is clearly best is taken, and otherwise the user is asked."""

import re
from collections.abc import Iterator

from workbench.errors import InputError
from workbench.graphs.worker.readers import bipartite, column_names
from workbench.graphs.worker.readers.columns import as_choice, chosen_roles, usual_roles
from workbench.graphs.worker.readers.evidence import ENOUGH_ROWS, NEVER, Evidence, Roles
from workbench.graphs.worker.readers.formats import lists
from workbench.graphs.worker.readers.formats.matrices import could_be_matrix
from workbench.graphs.worker.readers.formats.reading import Reading, Source
from workbench.io.questions import Offer, Question, question
from workbench.io.worker.dialect import detect
from workbench.io.worker.table import Row, Table

CLEAR_LEAD = 2  # in points
LEAD_OVER_USUAL = 3  # that a reading needs, to be taken in place of the usual one
MOST_READINGS = 5
LARGEST_WEIGHT = 3.4e38  # of a float32
OTHER_TEXTS = {
    r">.*\n[A-Z*-]{8,}(\n|$)": "a FASTA file, which holds sequences and no edges. Use wb.read_sequences",
    r"(strict )?(di)?graph\b[^\n,;\t]*\n?\{": "in Graphviz's DOT. Save it as GraphML, or its edges as a table",
    r'(\{\s*"|\[\s*[\[{])[^\t]*$': "JSON. Load it, and give a DataFrame, a list of tuples or a NetworkX graph",
    r"<(!doctype html|html)\b": "a web page, as a failed download leaves. Download the file itself",
}


def refuse_what_is_no_table(source: Source) -> None:
    for start, what in OTHER_TEXTS.items():
        if source.starts(start):
            raise InputError(f"{source.label} is {what}.")
    given, lines = source.options.delimiter, source.body
    if given and sum(given in line.replace("\t", given if given == " " else "\t") for line in lines) < len(lines) / 2:
        found = detect(lines, source.label, source.options.quotes, is_adjustable=True)
        if found.delimiter != given and len(found.split(lines[-1])) > 1:
            problem = f"{source.label} is separated by {found.name}, and not by {given!r}. Leave delimiter= out."
            offer = Offer(f"rows like {found.split(lines[-1])!r:.90}", {"delimiter": found.delimiter})
            raise Question(problem, [offer])


def read_plain(source: Source) -> Reading:
    table = source.table
    if not table.sample:
        return Reading(table, {})
    if misfits := table.misfits():
        raise _ragged(source, misfits) if source.columns is None else misfits[0]
    evidence = Evidence(table, may_have_header=source.options.header is None)
    reading = Reading(table, {}, is_plain=True)
    reading.roles = _weigh(source, evidence, reading) if source.columns is None else chosen_roles(table, source.columns)
    if (
        source.columns is None
        and source.earlier
        and column_names.are_turned(reading.end_names, source.earlier.end_names)
    ):
        reading.roles |= {"head": reading.roles["tail"], "tail": reading.roles["head"]}
    if source.lines and re.match(r"#\s*undirected graph", source.lines[0], re.IGNORECASE):  # as SNAP's files say
        reading.directed = False
    if not source.has_types and not source.earlier:
        _tell_sides_apart(reading, evidence)
    elif (
        source.earlier
        and "head_type" in source.earlier.roles
        and (typed := column_names.type_columns(table.header or []))
    ):
        reading.roles |= dict(zip(("head_type", "tail_type"), sorted(typed, reverse=_is_turned(reading)), strict=True))
    return reading


def _weigh(source: Source, evidence: Evidence, reading: Reading) -> Roles:
    table, ranked = source.table, evidence.ranked()
    usual = usual_roles(table, evidence.used)
    if not ranked:
        if usual:
            return usual  # its empty column is named when the rows are read
        raise InputError(
            f"{table.label} has one column, as in {table.sample[0]!r:.200}, and an edge needs two. If its fields are "
            "separated by something unusual, pass delimiter=."
        )
    (top, best), lead = ranked[0], ranked[0][0] - ranked[1][0] if ranked[1:] else CLEAR_LEAD
    if (earlier := source.earlier) and (earlier.table.header, earlier.table.width) == (table.header, table.width):
        roles = {role: index for role, index in earlier.roles.items() if not role.endswith("_type")}
        if earlier.is_plain and (evidence.rows < ENOUGH_ROWS or top - _score_of(roles, ranked) < 2 * LEAD_OVER_USUAL):
            return roles
    if usual and (top - _score_of(usual, ranked) < LEAD_OVER_USUAL or not _is_explained(best, evidence)):
        if not _is_same(usual, best) or lead < CLEAR_LEAD or _may_be_matrix(evidence, table):
            problem = (
                f"{table.label} may be read in several ways. Its first row was taken as {_meaning(usual, evidence)}."
            )
            reading.warnings.append(_question(source, evidence, problem, ranked, usual))
        return usual
    if lead >= CLEAR_LEAD and _is_explained(best, evidence) and not _may_be_matrix(evidence, table):
        ends = _ends(best, evidence)
        is_settled = source.has_types or column_names.are_two_kinds(*_titles(best, evidence))
        if is_settled or not (ends and ends.seem_apart(*_titles(best, evidence))):
            return best
        problem = f"In {table.label}, the heads and the tails may be numbered apart. Say whether they are with types=."
        raise Question(problem, list(_offers(source, evidence, best, is_best=True)), first_rows(table))
    raise InputError(_question(source, evidence, f"{table.label} {_doubt(best, evidence)}.", ranked, None))


def _may_be_matrix(evidence: Evidence, table: Table) -> bool:
    is_titled = {"head", "tail"} <= evidence.named.keys() or any(map(column_names.names_things, evidence.titles[1:2]))
    return not is_titled and could_be_matrix(table)


def _is_same(one: Roles, other: Roles) -> bool:
    return one == other or one == {**other, "head": other["tail"], "tail": other["head"]}


def _score_of(roles: Roles, ranked: list[tuple[float, Roles]]) -> float:
    return next((score for score, other in ranked if _is_same(roles, other)), NEVER)


def _is_explained(roles: Roles, evidence: Evidence) -> bool:
    """Whether there are titles or rows enough to go by, and a reason for each column that is left out."""
    left_out = [column for index, column in evidence.columns.items() if index not in roles.values()]
    if all(_titles(roles, evidence)):
        return True
    has_reasons = all(column.is_time or column.counts_rows or column.is_filler for column in left_out)
    return has_reasons and (evidence.rows >= ENOUGH_ROWS or bool(left_out))


def _titles(roles: Roles, evidence: Evidence) -> tuple[str, str]:
    return evidence.titles[roles["head"]], evidence.titles[roles["tail"]]


def _ends(roles: Roles, evidence: Evidence) -> bipartite.Ends | None:
    """If the ends are numbers, some of which are at both."""
    head, tail = (evidence.columns.get(roles[end]) for end in ("head", "tail"))
    ends = (
        bipartite.Ends.of_columns(head, tail)
        if head and tail and not column_names.type_columns(evidence.titles)
        else None
    )
    are_rated = roles.get("weight") in evidence.columns and evidence.is_dated_rating(evidence.columns[roles["weight"]])
    return ends._replace(are_rated=are_rated) if ends and len(ends.shared) else None


def _doubt(best: Roles, evidence: Evidence) -> str:
    if len(evidence.used) != 3:
        return f"has {len(evidence.used)} columns, and their roles are not clear"
    if all(column.is_whole for column in evidence.columns.values()):
        return "has three columns of whole numbers"
    if best.get("relation") == evidence.used[0]:
        return "seems to have relations in its first column"
    if evidence.used[1] in (best["head"], best["tail"]):
        return "seems to have entities in its second column"
    return "has three columns, and their roles are not clear"


def first_rows(table: Table) -> list[Row]:
    return [*[table.header or []] * bool(table.header), *table.sample[:4]]


def _question(
    source: Source, evidence: Evidence, problem: str, ranked: list[tuple[float, Roles]], usual: Roles | None
) -> str:
    table, top = source.table, ranked[0][0]
    kept: list[Roles] = []
    for score, roles in ranked:
        is_usual = bool(usual and _is_same(usual, roles))
        is_new_pair = all((roles["head"], roles["tail"]) != (other["head"], other["tail"]) for other in kept)
        is_likely = top - score < 12 if is_new_pair else top - score < 6 and len(kept) < MOST_READINGS
        is_bare = bool(kept) and roles == {end: kept[0][end] for end in ("head", "tail")}
        if (is_usual or is_likely or is_bare or not kept) and _can_be_read(roles, evidence):
            kept.append(usual if usual and is_usual else roles)
    offers = [offer for roles in kept for offer in _offers(source, evidence, roles, is_best=roles in kept[:3])]
    if _may_be_matrix(evidence, table):
        matrix = Offer("an adjacency matrix: an edge for each number that is not 0", {"format": "matrix"})
        offers.insert(0 if table.width > 3 or len(table.sample) <= 3 else len(offers), matrix)
    if evidence.doubts_header and offers:
        as_edge = Offer("the same, and the first row is an edge too", offers[0].arguments | {"header": False})
        offers = [Offer(f"{meaning}; the first row is a header", own | {"header": True}) for meaning, own in offers]
        offers.insert(1, as_edge)
    if not table.header and source.lines and len(evidence.used) > 2:
        first, *others = evidence.columns.values()
        if all(first.values & other.values if others[2:] else other.lies_within(first) for other in others[:3]):
            is_padded = others[-1].is_patchy
            offers.insert(0 if is_padded else len(offers), _list_offers(source)[0])
    return question(f"{problem} Say which column is which with columns=.", first_rows(table), offers)


def _can_be_read(roles: Roles, evidence: Evidence) -> bool:
    if "weight" in roles:
        column = evidence.columns[roles["weight"]]
        if column.words or not column.numbers or column.numbers[0] < 0 or not 0 < column.numbers[-1] <= LARGEST_WEIGHT:
            return False
    return not any("" in evidence.columns[index].cells for index in roles.values())


def _offers(source: Source, evidence: Evidence, roles: Roles, is_best: bool) -> Iterator[Offer]:
    meaning, arguments = _meaning(roles, evidence), {"columns": as_choice(source.table, roles)}
    if source.has_types or not (ends := _ends(roles, evidence)):
        yield Offer(meaning, arguments)
        return
    for answer in bipartite.offers(ends, *_titles(roles, evidence))[: 1 + is_best]:
        yield Offer(f"{meaning}; {answer.meaning}", arguments | answer.arguments)


def _meaning(roles: Roles, evidence: Evidence) -> str:
    """As in `ann → tea, relation likes, weight 3`, from the first row."""
    cells = {role: evidence.columns[index].cells[0][:28] for role, index in roles.items() if index in evidence.columns}
    others = (f", {role} {cells[role]}" for role in ("relation", "weight") if role in cells)
    return f"{cells.get('head', '')} → {cells.get('tail', '')}{''.join(others)}"


def _list_offers(source: Source) -> list[Offer]:
    rows = [row for row in lists.first_rows(source) if row[1:]]
    offers = [Offer("an adjacency list: from the first name on a line to each other", {"format": "adjlist"})]
    seconds, others = {row[1] for row in rows}, {cell for row in rows for cell in (row[0], *row[2:])}
    if all(row[2:] for row in rows) and seconds.isdisjoint(others):
        offers.insert(0, Offer("SIF: a name, a relation, and the names that it leads to", {"format": "sif"}))
    return offers


def _ragged(source: Source, misfits: list[InputError]) -> InputError:
    rows = lists.first_rows(source)
    if len(misfits) < max(2, len(source.table.sample) / 10) or not rows:
        return misfits[0]
    problem = f"{misfits[0]} Many lines differ in length, as those of an adjacency list do."
    return Question(problem, _list_offers(source), rows)


def _is_turned(reading: Reading) -> bool:
    return reading.roles["head"] > reading.roles["tail"]


def _tell_sides_apart(reading: Reading, evidence: Evidence) -> None:
    """Where the table itself shows that one name stands for two things."""
    roles, typed = reading.roles, column_names.type_columns(reading.table.header or [])
    if _ends(roles, evidence) and column_names.are_two_kinds(*_titles(roles, evidence)):
        reading.types = bipartite.nouns_of(*_titles(roles, evidence))
    elif typed and set(typed).isdisjoint(roles.values()):
        types = dict(zip(("head_type", "tail_type"), sorted(typed, reverse=_is_turned(reading)), strict=True))
        columns = map(evidence.columns.get, (roles["head"], roles["tail"], *types.values()))
        head, tail, head_type, tail_type = (column.cells if column else [""] for column in columns)
        pairs = {*zip(head, head_type, strict=False), *zip(tail, tail_type, strict=False)}
        if all(type_ for _, type_ in pairs) and len(pairs) > len({name for name, _ in pairs}):
            reading.roles |= types
