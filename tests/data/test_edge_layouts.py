"""Random graphs in every layout of a plain table: each is read rightly, or asked about."""

import csv
import random
from pathlib import Path

import pytest
from edge_reading import answers, attempt, rows_of, unasked

pytestmark = pytest.mark.usefixtures("here")

TITLES = {
    "head": (["source", "from", "Subject", "node1"], ["user_id", "customer", "drug", "shop"]),
    "tail": (["target", "to", "Object", "node2"], ["item_id", "movie", "disease", "supplier"]),
    "relation": ["relation", "type", "verb"],
    "weight": ["weight", "rating", "strength", "km"],
    "time": ["timestamp", "when"],
}
ORDERS = [
    *["head tail", "head relation tail", "head tail relation", "relation head tail", "head tail weight"] * 2,
    "head relation tail weight",
    "head tail relation weight",
    "head tail time",
    "head tail weight time",
    "head relation tail time",
]


def words(rng, count):
    found = {}
    while len(found) < count:
        found["".join(rng.choice("bdfgklmnprst") + rng.choice("aeiou") for _ in range(3))] = None
    return list(found)


def random_table(rng):
    """Its rows, with any header; the edges; and the number of entities."""
    order, has_sides, are_numbered = rng.choice(ORDERS).split(), rng.random() < 0.5, rng.random() < 0.5
    counts = rng.sample([rng.randint(15, 25), rng.randint(40, 90)], 2) if has_sides else [rng.randint(20, 90)] * 2
    start, pool = rng.randint(0, 1), words(rng, sum(counts) + 5)
    heads = list(map(str, range(start, counts[0] + start))) if are_numbered else pool[: counts[0]]
    tails = list(map(str, range(start, counts[1] + start))) if are_numbered else pool[counts[0] : -5]
    relations = rng.choice([pool[-5:], ["0", "1", "2", "3", "4"]][: 1 + are_numbered])[: rng.randint(2, 5)]
    weight = rng.choice([lambda: rng.randint(1, 5), lambda: rng.randint(1, 900), lambda: rng.randint(1, 40) / 8])
    pairs = {(rng.choice(heads), rng.choice(tails if has_sides else heads)) for _ in range(rng.randint(150, 400))}
    pairs = sorted(pair for pair in pairs if has_sides or pair[0] != pair[1])
    if rng.random() < 0.5:
        rng.shuffle(pairs)
    records = [
        {"head": h, "tail": t, "relation": rng.choice(relations), "weight": weight(), "time": rng.randint(10**9, 2**30)}
        for h, t in pairs
    ]
    style, rows = rng.randrange(4), [[record[role] for role in order] for record in records]
    if rng.random() < 0.5:
        ends = {end: TITLES[end][has_sides][style] for end in ("head", "tail")}
        rows.insert(0, [ends.get(role) or rng.choice(TITLES[role]) for role in order])
    edges = [
        (r["head"], r["relation"] if "relation" in order else "edge", r["tail"], *[r["weight"]] * ("weight" in order))
        for r in records
    ]
    return rows, sorted(edges), len({key for h, t in pairs for key in ((h, False), (t, has_sides))})


def save(rng, rows):
    options = {"delimiter": rng.choice("\t,; |"), "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    with Path("edges.txt").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, lineterminator=rng.choice(["\n", "\r\n"]), **options).writerows(rows)
    return "edges.txt"


def is_right(graph, edges, entities):
    return graph.num_entities == entities and rows_of(graph) == edges


def check(seed):
    """Whether the table was read with no question."""
    rows, edges, entities = random_table(rng := random.Random(seed))
    graph, said = attempt(path := save(rng, rows))
    if not said:
        assert is_right(graph, edges, entities), (seed, rows[:4], graph)
        return True
    offered = answers(said, path)
    assert any(is_right(other, edges, entities) for other in offered), (seed, rows[:4], *said)
    return False


@pytest.mark.parametrize(("tables", "without_a_question"), [(40, 30), pytest.param(1500, 751, marks=pytest.mark.slow)])
def test_a_table_is_read_rightly_or_the_right_reading_is_offered(tables, without_a_question):
    assert sum(map(check, range(tables))) >= without_a_question


def test_a_small_split_follows_the_reading_of_the_first_file():
    rng = random.Random(0)
    names = words(rng, 30)
    rows = [(rng.choice(names), rng.choice(names), rng.choice(["near", "far"])) for _ in range(90)]
    for name, part in (("train", rows[3:]), ("test", rows[:3])):
        Path(name).write_text("".join(f"{h}\t{t}\t{r}\n" for h, t, r in part))
    assert rows_of(unasked("train", test="test"), "test") == sorted((h, r, t) for h, t, r in rows[:3])
