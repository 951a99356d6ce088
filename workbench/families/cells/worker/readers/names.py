"""What a name shows: a cell, a gene, or a row or column that describes them."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from workbench.io.missing import is_missing
from workbench.io.questions import Offer, Question
from workbench.io.worker.header import is_counting, shape_of
from workbench.io.worker.numbers import is_number

CELL = re.compile(r"[ACGT]{10,}|^cell[ _.-]?\d|\.bam$|^(GSM|[SED]RR)\d{5}", re.IGNORECASE)
GENE_ID = re.compile(r"ENS[A-Z]*[GT]\d{6}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}|[NX][MR]_\d{6}")
GENE = re.compile(
    rf"^({GENE_ID.pattern}|MT-|RP[LS]\d|gene[ _.-]?\d|chr\w+[:_-]\d|ERCC-\d|__no_feature|N_unmapped|.*\|pAbO"
    r"|(ACTB|GAPDH|MALAT1|A1BG|AAAS|ABC[A-G]\d+|XKR4|SAMD11|NOC2L|LINC\d{5}|\w+\dRik)$)",
    re.IGNORECASE,
)
REPORTER = re.compile(r"[gycrb]fp|tomato|cherry|^i?cre|wpre|lacz|cas9|puro", re.IGNORECASE)
ORIENTATIONS = [
    Offer("each column is a cell, and each row a gene", {"cells_in": "columns"}),
    Offer("each row is a cell, and each column a gene", {"cells_in": "rows"}),
]
QUALIFIERS = (
    "n|num|number|of|per|by|in|all|id|name|gene|cell|rna|orig|seurat|assigned|predicted|raw|grand|row|col|column|bp|kb"
    "|eff|effective|exon|exonic|transcript|tx|feature|position|content|mapped|detected|est|expression|log|ensembl"
)
ROWS_SEEN = 5000  # to choose among columns of names


class Annotation(NamedTuple):
    """A row or column of text, with a value for each cell or for each gene. `name` is empty if it has none."""

    name: str
    values: list[str]


class Vocabulary:
    """The column names that are made of `words`, with or without qualifiers, as in `n_genes` or `Gene.Length`.

    A name also belongs if `pattern` is found in it as it is written.
    """

    def __init__(self, words: str, pattern: str = "(?!)") -> None:
        word = f"(?:{'|'.join(words.split())})s?"
        self._words = re.compile(rf"(?:{QUALIFIERS}|{word}){{0,3}}{word}(?:{QUALIFIERS}){{0,3}}")
        self._pattern = re.compile(pattern, re.IGNORECASE)

    def __contains__(self, name: str) -> bool:
        return bool(self._words.fullmatch(re.sub(r"\(.*\)|[\W_]", "", name.lower())) or self._pattern.search(name))


SUMMARIES = Vocabulary("total sum mean average avg median margin")
KEYS = Vocabulary("id name index unnamed0 gene symbol feature barcode bcwell cell accession entrez ensembl probe peak")
SYMBOLS = Vocabulary("symbol hgncsymbol mgisymbol genename geneshortname externalgenename featurename")
AMOUNTS = Vocabulary("count umi value freq expr expression")
ABOUT_GENES = Vocabulary(
    "chr chrom chromosome seqname start end stop strand length len width size biotype type description locus entrez "
    "gc max min sd std variance basemean count coverage tpm fpkm rpkm gene symbol accession id refseq ncell dropout"
)
ABOUT_CELLS = Vocabulary(
    r"cluster clustering louvain leiden snnres\d+ type subtype class label annotation group ident identity batch "
    r"sample donor patient subject individual condition treatment tissue stage age sex day time timepoint pseudotime "
    r"plate well lane index replicate phase barcode count umi read ngene nfeature genesdetected libsize librarysize "
    r"sizefactor depth percentmt percentmito pctcountsmt doublet tumou?r malignant umap\d tsne\d",
    # Seurat's and scanpy's metrics of a cell
    r"^(percent|pct[._]|n(Count|Feature)_|total[._]counts|log(1p|10)|(X_)?(PC|pca|harmony)_\d+$)|(score|ratio)\d*$",
)


def is_column_name(name: str) -> bool:
    is_gene = name.upper() in ("GC", "IDS", "MAX", "SDS") and not name.islower()
    return not is_gene and any(name in vocabulary for vocabulary in (KEYS, SYMBOLS, ABOUT_GENES, ABOUT_CELLS))


def is_cell_or_gene(name: str) -> bool:
    return bool(CELL.search(name) or GENE.search(name))


def is_named_unlike(name: str, others: list[str]) -> bool:
    """Return whether it is a plain word among names that a program made, or has small letters among symbols."""
    name = re.sub(r"\(.*\)", "", name)
    if len(others) < 5 or re.search(r"\d", name) or REPORTER.search(name) or is_cell_or_gene(name):
        return False
    shapes = Counter(re.sub("[A-Z]0", "0", shape_of(other)) for other in others)
    if sum(count for shape, count in shapes.items() if "0" in shape and count > 2) >= 0.9 * len(others):
        return True
    if name.islower():
        return sum(map(str.islower, others)) <= max(1, len(others) // 10)
    return not name.isupper() and sum(map(str.isupper, others)) >= 0.8 * len(others)


def cell_likeness(names: Sequence[str]) -> int:
    """Return 1 for a list of cells, -1 for a list of genes, and 0 if the names do not show which it is."""
    return any(map(CELL.search, names)) - any(map(GENE.search, names))


def column_likeness(name: str) -> int:
    """Return the same as `cell_likeness`, going by the name of the list's column."""
    return bool(re.search("cell|barcode", name.lower())) - bool(re.search("gene|symbol|feature|peak", name.lower()))


def which_way(likeness_of_rows: int, problem: str, shown: Sequence[Sequence[str]]) -> str:
    """Return where the cells are, given how much more like cells the rows are than the columns. At 0, ask."""
    if not likeness_of_rows:
        raise Question(problem, ORIENTATIONS, shown)
    return "rows" if likeness_of_rows > 0 else "columns"


def cell_names(annotations: Sequence[Annotation]) -> Annotation:
    """Return the one that names the cells: first by being distinct, then by its name, and then by being text."""

    def preference(annotation: Annotation) -> tuple[bool, bool, bool, float]:
        name, values = annotation.name, annotation.values[:ROWS_SEEN]
        share_distinct = sum(not is_missing(value) for value in set(values)) / max(1, len(values))
        is_text = not all(map(is_number, values))
        is_index = name in ("", "index", "X", "Unnamed: 0")
        is_key = is_text if is_index else name in KEYS or cell_likeness(values[:20]) > 0
        return share_distinct > 0.5, is_key, is_text, round(share_distinct, 1)

    return max(annotations, key=preference)


def gene_names(annotations: Sequence[Annotation]) -> tuple[Annotation, list[str]]:
    """Return the one that names the genes, and the names. Symbols go before ids, which fill their gaps."""

    def preference(annotation: Annotation) -> tuple[bool, ...]:
        name, values = annotation.name, [value for value in annotation.values[:ROWS_SEEN] if not is_missing(value)]

        def mostly(pattern: str) -> bool:
            return 2 * sum(bool(re.match(pattern, value)) for value in values) > len(values)

        are_names = 2 * len(set(values)) > len(values) and not mostly(r".*\s|.*;")
        is_property = name in ABOUT_GENES and name not in KEYS and name.lower() != "description"
        is_text = not all(map(is_number, values))
        are_ids = mostly(rf"{GENE_ID.pattern}|.*:\d+-\d") or is_counting(values)
        is_second = not name and annotation in annotations[1:2]  # 10x writes the id, and then the symbol
        return are_names, not is_property, name in SYMBOLS, is_text, not are_ids, is_second and is_text

    best, *others = sorted(annotations, key=preference, reverse=True)
    # "na" and "nan" are also genes of the fly, and then they occur once.
    gaps = {name for name, n in Counter(best.values).items() if is_missing(name) and (n > 1 or not name.islower())}
    pairs = zip(best.values, (others or [best])[0].values, strict=True)
    return best, [spare if name in gaps or name == "-" else name for name, spare in pairs]
