"""What the column names of an edge list say: which role a column has, and what kind of thing it holds."""

import re
from collections.abc import Sequence
from itertools import permutations

from workbench.io.worker.table import Row

# Of several columns that are named for one role, the word that comes first here wins.
ROLE_WORDS = {
    "head": "head from source src subject subj lhs left start origin",
    "relation": "relation rel relationship predicate pred metaedge property type interaction label edge kind verb "
    "action attribute event behavior behaviour",
    "tail": "tail to target dst dest destination object obj rhs right end",
    "weight": "weight weights",
}
ROLE_LETTERS = {"h": "head", "s": "head", "r": "relation", "p": "relation", "t": "tail", "o": "tail", "w": "weight"}
TWIN_WORDS = (
    "x/y a/b 1/2 0/1 u/v i/j from/to source/target src/dst source/destination source/dest origin/destination "
    "origin/dest head/tail left/right start/end subject/object first/second one/two"
)
ID_WORDS = "id ids idx index key code name no number symbol"
NODE_WORDS = "node vertex entity"
# Nouns on different lines never name the same things.
KINDS = (
    "user customer client buyer shopper reader reviewer visitor viewer listener student patient member person "
    "author actor investor session",
    "item product sku asin isbn movie film book song track album artist game video article paper course restaurant "
    "anime recipe startup business hotel app post",
    "drug compound chemical",
    "gene protein",
    "disease illness phenotype symptom diagnosis",
)
KIND_OF = {noun: nouns.split()[0] for nouns in KINDS for noun in nouns.split()}
# Nouns for the part that one plays towards another of the same kind.
PEER_WORDS = (
    "follower followee followed following follows friend sender receiver recipient manager boss supervisor winner "
    "loser parent child ancestor neighbor neighbour mentor mentee caller callee citing cited trustor trustee rater "
    "ratee predecessor successor opponent coauthor collaborator"
)
# What any other column holds, by the first line that has a word of its name. Only an amount says how much an edge
# counts: a higher price or a longer distance seldom makes it a stronger one.
MEANINGS = {
    "statistic": "p q pvalue pval fdr",
    "size": "price cost fee distance length duration capacity km mile kg hour minute",
    "amount": "weight gewicht poids peso rating rate score grade mark star count play playcount click view visit value "
    "amount quantity qty frequency freq strength intensity confidence probability similarity correlation flow volume "
    "times wt cnt sim corr prob affinity",
    "time": "time timestamp ts date datetime year month day when",
    "split": "split fold train test valid validation",
    "label": "label class category group community cluster name comment note",
    "attribute": "title description age gender sex latitude longitude lat lon",
    "place": "country region city",
}


def words_of(name: str) -> list[str]:
    """Return the words of a column name in lower case: ["user", "id"] for `userId`."""
    name = re.sub(r":(token|float)\b", "", name)  # RecBole's suffixes
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)]


def has_word(name: str, vocabulary: str) -> bool:
    """Return whether a column name has one of these words, or its plural."""
    known = vocabulary.split()
    return any(word in known or word.removesuffix("s") in known for word in words_of(name))


def noun_of(name: str) -> str:
    """Return what a column holds: "user" for `userId`, `USERID`, `users` and `user_name`."""
    noun = " ".join(word for word in words_of(name) if word not in ID_WORDS.split())
    return next((bare for bare in (noun.removesuffix("id"), noun.removesuffix("s")) if bare in KIND_OF), noun)


def kind_of(name: str) -> str | None:
    """Return "user" for `customer_id`, "item" for `movies`, and so on for the other lines of KINDS."""
    return KIND_OF.get(noun_of(name))


def are_two_kinds(first: str, second: str) -> bool:
    """Return whether two columns surely hold different things, as `user_id` and `movie` do."""
    return len({kind_of(first), kind_of(second)} - {None}) == 2


def are_one_kind(first: str, second: str) -> bool:
    """Return whether two names may stand for the same things, as `movieId` and `item` may."""
    ours, theirs = (kind_of(name) or noun_of(name).removesuffix("s") for name in (first, second))
    return bool(ours) and ours == theirs


def are_peers(first: str, second: str) -> bool:
    """Return whether two columns surely hold the same things, as `gene1` and `gene2`, or `user` and `friend`, do."""
    shares_a_kind = KIND_OF.keys() & words_of(first) & set(words_of(second))
    return bool(shares_a_kind) or has_word(f"{first} {second}", PEER_WORDS)


def are_twins(first: str, second: str) -> bool:
    """Return whether two names differ only as those of a head and its tail do, like `x_name` and `y_name`."""
    ours, theirs = words_of(first), words_of(second)
    differences = [f"{one}/{other}" for one, other in zip(ours, theirs, strict=False) if one != other]
    return len(ours) == len(theirs) and len(differences) == 1 and differences[0] in TWIN_WORDS.split()


def are_turned(names: Sequence[str], others: Sequence[str]) -> bool:
    """Return whether two pairs of column names stand for the same two things, the other way round."""
    is_swap = bool(names[0]) and names[0] != names[1] and list(names) == list(others)[::-1]
    return is_swap or (all(map(are_one_kind, names, others[::-1])) and not any(map(are_one_kind, names, others)))


def nouns_of(head: str, tail: str) -> tuple[str, str] | None:
    """Return what the column names call the heads and the tails, if they call them different things."""
    nouns = noun_of(head), noun_of(tail)
    are_nouns = all(len(noun) > 2 and not re.search(r"\d", noun) for noun in nouns) and nouns[0] != nouns[1]
    are_roles = {"head", "tail"} <= named_roles([head, tail]).keys()
    return nouns if are_nouns and not (are_roles or are_twins(head, tail) or are_peers(head, tail)) else None


def meaning_of(name: str) -> str:
    """Return "thing" for a name such as `movie`, `follower` or `shop_id`; else a key of MEANINGS, or ""."""
    noun, phrase = noun_of(name), " ".join(words_of(name))
    if kind_of(name) or noun in PEER_WORDS.split() or (noun and words_of(name)[-1] in ID_WORDS.split()):
        return "thing"
    if re.search(r"\be value", phrase):
        return "statistic"
    if phrase.startswith("weight "):  # whatever its unit
        return "amount"
    otherwise = "amount" if re.match(r"total\b|(n|nb|num|number) (of |.*s$)", phrase) else ""
    return next((meaning for meaning, words in MEANINGS.items() if has_word(name, words)), otherwise)


def is_plural(name: str) -> bool:
    """Return whether a column name is like `items` or `item_ids`, and unlike `address` or `status`."""
    return bool(re.search(r"[^siu]s$|list$", name.lower()))


def is_column_name(cell: str) -> bool:
    """Return whether a cell is a usual name for a column of an edge list, and nothing more."""
    measures = MEANINGS["size"], MEANINGS["amount"], MEANINGS["time"]
    vocabulary = " ".join([*ROLE_WORDS.values(), *KINDS, NODE_WORDS, PEER_WORDS, ID_WORDS, *measures, "split"])
    words = words_of(cell)
    if len(words) == 2 and words[1] in ("1", "2", "a", "b"):
        words.pop()
    is_usual = bool(words) and all(has_word(word, vocabulary) for word in words)
    return is_usual or bool(kind_of(cell)) or (len(words) > 1 and words[-1] == "id")


def type_columns(names: Row) -> tuple[int, int] | None:
    """Return the positions of two columns like `head_type` and `tail_type`."""
    typed = [index for index, name in enumerate(names) if has_word(name, "type kind")]
    return next(((a, b) for a, b in permutations(typed, 2) if are_twins(names[a], names[b])), None)


def named_roles(header: Row) -> dict[str, int]:
    """Return the position of each role that a column is named for, as the head is by `source` or `FromNodeId`."""
    names = [re.sub(r"[\W_]", "", name.lower()) for name in header]
    if all(name in ROLE_LETTERS for name in names if name):
        return {ROLE_LETTERS[name]: index for index, name in enumerate(names) if name}
    bare = [re.sub(r"^(node|entity|edge|link)(?=.{3})", "", name) for name in names]
    stems = [re.sub(r"(?<=.{2})(node|entity|type)?(ids?|name)?$", "", name) for name in bare]
    roles = {}
    for role, words in ROLE_WORDS.items():
        matches = [among.index(word) for among in (names, bare, stems) for word in words.split() if word in among]
        if role == "relation":  # edge_id and event_id number the rows
            matches = [
                i for i in matches if not names[i].endswith("id") or names[i].startswith(("rel", "pred", "type"))
            ]
        else:  # head_type is not the head
            matches = [i for i in matches if not names[i].endswith("type")]
        if matches:
            roles[role] = matches[0]
    if "head" in roles and "tail" not in roles and stems[roles["head"]] == "subject":
        del roles["head"]  # with no object, it is what a student takes
    return roles
