"""Make the built-in graph from WordNet 3.0's database files, as Debian's `wordnet-base` installs them.

    python scripts/make_wordnet.py [/usr/share/wordnet]

Nodes are the noun synsets of nine concrete categories. WordNet alone is nearly a tree, which maps badly, so
each synset is also linked to its next three ancestors above its parents.
"""

import lzma
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

TARGET = Path(__file__).parent.parent / "workbench" / "datasets" / "WordNet-3.0"
CATEGORIES = {
    "05": "animal",
    "06": "artifact",
    "08": "body",
    "13": "food",
    "15": "location",
    "17": "object",
    "18": "person",
    "20": "plant",
    "27": "substance",
}
# Of two pointers that are each other's inverse, one is kept.
POINTERS = {
    "@": "is_a",
    "@i": "instance_of",
    "#m": "member_of",
    "#p": "part_of",
    "#s": "substance_of",
    ";c": "topic",
    ";r": "region",
    ";u": "usage",
}
FURTHER_ANCESTORS = 3

Edge = tuple[str, str, str]


def records(path: Path) -> Iterator[list[str]]:
    """The fields of each line below the licence, up to the gloss."""
    lines = path.read_text().splitlines()
    return (line.partition(" | ")[0].split() for line in lines if not line.startswith(" "))


def read_nouns(folder: Path) -> tuple[dict[str, str], set[Edge]]:
    """The category of each synset, named as in `dog.n.01`, and the edges between them."""
    senses = {fields[0]: fields[-int(fields[2]) :] for fields in records(folder / "index.noun")}
    names, categories, pointers = {}, {}, []
    for offset, category, _, word_count, *rest in records(folder / "data.noun"):
        if category in CATEGORIES:
            word = rest[0].lower()
            names[offset] = f"{word}.n.{senses[word].index(offset) + 1:02}"
            categories[names[offset]] = CATEGORIES[category]
            listed = rest[2 * int(word_count, 16) + 1 :]
            pointers += [(offset, *listed[start : start + 3]) for start in range(0, len(listed), 4)]
    kept = (p for p in pointers if p[1] in POINTERS and p[3] == "n" and p[2] in names and p[2] != p[0])
    return categories, {(names[source], POINTERS[symbol], names[target]) for source, symbol, target, _ in kept}


def ancestor_edges(edges: set[Edge]) -> Iterator[Edge]:
    parents: dict[str, set[str]] = {}
    for head, relation, tail in edges:
        if relation in ("is_a", "instance_of"):
            parents.setdefault(head, set()).add(tail)
    for name, own in parents.items():
        level = own
        for _ in range(FURTHER_ANCESTORS):
            level = {above for ancestor in level for above in parents.get(ancestor, ())}
            yield from ((name, "has_ancestor", ancestor) for ancestor in level - own - {name})


def write(name: str, rows: Iterable[Iterable[str]]) -> None:
    text = "".join("\t".join(row) + "\n" for row in rows)
    (TARGET / name).write_bytes(lzma.compress(text.encode(), preset=9))


def main(folder: Path) -> None:
    categories, edges = read_nouns(folder)
    edges |= set(ancestor_edges(edges))
    linked = sorted({name for head, _, tail in edges for name in (head, tail)})
    write("wordnet.tsv.xz", [("head", "relation", "tail"), *sorted(edges)])
    write("nodes.tsv.xz", [("name", "category"), *((name, categories[name]) for name in linked)])
    header = (line for line in (folder / "data.noun").read_text().splitlines() if line.startswith(" "))
    (TARGET / "LICENSE.txt").write_text("".join(line.strip().partition(" ")[2].strip() + "\n" for line in header))
    print(f"{len(linked):,} nodes and {len(edges):,} edges")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "/usr/share/wordnet"))
