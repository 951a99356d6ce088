"""Random graphs in every layout of a plain table: each is read rightly, or asked about."""

import csv
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from edge_reading import answers, rows_of, unasked

import workbench as wb
from workbench.io.questions import Question

pytestmark = pytest.mark.usefixtures("here")

# Headers as people write them, whether or not the reader knows their words.
ONE_TYPE = (
    "source,target from,to Subject,Object node1,node2 src,dst head,tail FromNodeId,ToNodeId u,v gene1,gene2 "
    "follower,followee user_id,friend_id sender,receiver mentor,mentee protein_a,protein_b origin,destination "
    "citing_paper,cited_paper Source,Target from_account,to_account player,opponent page,link"
)
TWO_TYPES = (
    "user_id,item_id customer,movie drug,disease shop,supplier userId,movieId customer_id,product_id investor,startup "
    "author,paper student,course User,Artist gene,disease reader,book patient_id,diagnosis playlist,track "
    "employee,project"
)
OTHER_NAMES = {
    "relation": ["relation", "type", "verb", "predicate", "edge_type", "interaction", "Relationship", "action"],
    "weight": ["weight", "rating", "strength", "km", "count", "score", "value", "num_plays", "Amount", "intensity"],
    "time": ["timestamp", "when", "created_at", "date"],
    "row": ["id", "edge_id", "row"],
    "note": ["comment", "text", "url"],
    "split": ["split", "set"],
}
ORDERS = [
    *["head tail", "head relation tail", "head tail relation", "relation head tail", "head tail weight"] * 2,
    "head relation tail weight",
    "head tail relation weight",
    "head tail time",
    "head tail weight time",
    "head relation tail time",
    "head tail split",
    "head relation tail split",
]
NAMED_ORDERS = ["row head tail weight", "time head tail", "head tail weight note", "weight head tail", "row head tail"]


class Case(NamedTuple):
    rows: list  # with any header
    has_header: bool
    edges: list  # those for training
    num_entities: int
    num_types: int | None  # None if the table does not say, and no name is at both ends


def words(rng, count):
    found = {}
    while len(found) < count:
        found["".join(rng.choice("bdfgklmnprst") + rng.choice("aeiou") for _ in range(3))] = None
    return list(found)


def random_pairs(rng, pool, is_bipartite, has_header):
    """Two types with the same numbers and no header are left out: nothing could tell them from one."""
    counts = [rng.randint(20, 90)] * 2
    if is_bipartite and (not has_header or rng.random() < 0.8):
        counts = rng.sample([rng.randint(15, 25), rng.randint(40, 90)], 2)
    style, start = rng.choice(["numbers", "numbers", "words", "codes"]), rng.randint(0, 1)
    names = {
        "numbers": [[str(n + start) for n in range(count)] for count in counts],
        "codes": [[f"{letter}{n}" for n in range(count)] for letter, count in zip("ui", counts, strict=True)],
        "words": [pool[: counts[0]], pool[90 : 90 + counts[1]]],
    }
    heads, tails = names[style] if is_bipartite else [names[style][0]] * 2
    pairs = {(rng.choice(heads), rng.choice(tails)) for _ in range(rng.choice([60, 150, 250, 400]))}
    has_loops = is_bipartite or rng.random() < 0.2
    pairs = sorted(pair for pair in pairs if has_loops or pair[0] != pair[1])
    if rng.random() < 0.5:
        rng.shuffle(pairs)
    return pairs, style


def random_case(rng):
    is_bipartite, has_header, pool = rng.random() < 0.5, rng.random() < 0.6, words(rng, 185)
    order = rng.choice(ORDERS + NAMED_ORDERS if has_header else ORDERS).split()
    pairs, style = random_pairs(rng, pool, is_bipartite, has_header)
    relations = (list("01234") if style == "numbers" and rng.random() < 0.5 else pool[-5:])[: rng.randint(2, 5)]
    weight = rng.choice([lambda: rng.randint(1, 5), lambda: rng.randint(1, 900), lambda: rng.randint(1, 40) / 8])
    records = [
        {
            "head": head,
            "tail": tail,
            "relation": rng.choice(relations),
            "weight": weight(),
            "time": rng.randint(10**9, 2**30),
            "row": row,
            "note": "_".join(words(rng, 2)),
            "split": rng.choice(["train"] * 4 + ["valid", "test"]) if "split" in order else "train",
        }
        for row, (head, tail) in enumerate(pairs)
    ]
    rows = [[record[role] for role in order] for record in records]
    if has_header:
        names = rng.choice((TWO_TYPES if is_bipartite else ONE_TYPE).split())
        ends = dict(zip(("head", "tail"), names.split(","), strict=True))
        rows.insert(0, [ends.get(role) or rng.choice(OTHER_NAMES[role]) for role in order])
    edges = []
    for record in records:
        edge = record["head"], record["relation"] if "relation" in order else "edge", record["tail"], record["weight"]
        if record["split"] == "train":
            edges.append(edge if "weight" in order else edge[:3])
    entities = {key for head, tail in pairs for key in ((head, False), (tail, is_bipartite))}
    num_types = None if is_bipartite and not has_header else 1 + is_bipartite
    return Case(rows, has_header, sorted(edges), len(entities), num_types)


def save(rng, rows):
    options = {"delimiter": rng.choice("\t,; |"), "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    encoding = rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    with Path("edges.txt").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, lineterminator=rng.choice(["\n", "\r\n"]), **options).writerows(rows)
    return "edges.txt"


def is_right(graph, case):
    num_types = 2 if "head_type" in graph.edges() else 1
    has_right_entities = graph.num_entities == case.num_entities and case.num_types in (None, num_types)
    return has_right_entities and rows_of(graph) == case.edges


def check(seed):
    """Return whether the table has a header, and whether it was read with no question."""
    rng = random.Random(seed)
    case = random_case(rng)
    path = save(rng, case.rows)
    try:
        graph = wb.read_edges(path)
    except Question as question:
        assert any(is_right(other, case) for other in answers(question, path)), (seed, case.rows[:4], str(question))
        return case.has_header, False
    assert is_right(graph, case), (seed, case.rows[:4], graph)
    return case.has_header, True


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("tables", [100, pytest.param(1500, marks=pytest.mark.slow)])
def test_nothing_is_misread_and_nine_in_ten_tables_with_column_names_need_no_question(tables):
    outcomes = Counter(map(check, range(tables)))
    assert outcomes[True, True] >= 9 * outcomes[True, False]
    assert outcomes[False, True] >= outcomes[False, False]


def test_a_small_split_follows_the_reading_of_the_first_file():
    rng = random.Random(0)
    names = words(rng, 30)
    rows = [(rng.choice(names), rng.choice(names), rng.choice(["near", "far"])) for _ in range(90)]
    for name, part in (("train", rows[3:]), ("test", rows[:3])):
        Path(name).write_text("".join(f"{h}\t{t}\t{r}\n" for h, t, r in part))
    assert rows_of(unasked("train", test="test"), "test") == sorted((h, r, t) for h, t, r in rows[:3])
