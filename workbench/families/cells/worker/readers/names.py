"""What a name shows: a cell, a gene, or the title of something that describes them."""

import re
from collections import Counter
from collections.abc import Sequence

from workbench.io.questions import Offer
from workbench.io.worker.dialect import is_number
from workbench.io.worker.keyed import shape_of

CELL = re.compile(r"[ACGT]{10,}|^cell[ _.-]?\d|\.bam$|^(GSM|[SED]RR)\d{5}", re.IGNORECASE)
GENE_ID = re.compile(r"ENS[A-Z]*[GT]\d{6}|FBgn\d|WBGene\d|AT[1-5CM]G\d{5}|[NX][MR]_\d{6}")
GENE = re.compile(
    rf"^({GENE_ID.pattern}|MT-|RP[LS]\d|gene[ _.-]?\d|chr\w+[:_-]\d|ERCC-\d|__no_feature"
    r"|(ACTB|GAPDH|MALAT1|A1BG|AAAS|ABC[A-G]\d+|XKR4|SAMD11|NOC2L|LINC\d{5}|\w+\dRik)$)",
    re.IGNORECASE,
)
# HTSeq's, STAR's and featureCounts' counts of the reads that went to no gene. R puts an X before a name with __.
COUNTER = re.compile(
    r"X?__\w+|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)|Unassigned_\w+"
)
REPORTER = re.compile(r"[gycrb]fp|tomato|cherry|^i?cre|wpre|lacz|cas9|puro", re.IGNORECASE)
MISSING = {"", "NA", "N/A", "#N/A", "NaN", "nan", "None", "NULL", "null", "<NA>"}
WAYS_ROUND = [
    Offer("a cell in each column", {"cells_in": "columns"}),
    Offer("a cell in each row", {"cells_in": "rows"}),
]


class Titles:
    """Those made of these words, and perhaps of words that only qualify them, as in `n_genes` or `Gene.Length`.

    `families` is a pattern for titles that have any word in them, searched for in the title as it is written.
    """

    def __init__(self, words: str, families: str = "(?!)") -> None:
        self._families = re.compile(families, re.IGNORECASE)
        either = f"(?:{'|'.join(words.split())})s?"
        self._pattern = re.compile(rf"(?:{QUALIFIERS}|{either}){{0,3}}{either}(?:{QUALIFIERS}){{0,3}}")

    def __contains__(self, title: str) -> bool:
        return bool(self._pattern.fullmatch(re.sub(r"\(.*\)|[\W_]", "", title.lower())) or self._families.search(title))


QUALIFIERS = (
    "n|num|number|of|per|by|in|all|id|name|gene|cell|rna|orig|seurat|assigned|predicted|raw|grand|row|col|column|bp|kb"
    "|eff|effective|exon|exonic|transcript|tx|feature|position|content|mapped|detected|est|expression|log|ensembl"
)
SUMS = Titles("total sum mean average avg median margin")
NAMES = Titles("id name index unnamed0 gene symbol feature barcode bcwell cell accession entrez ensembl probe peak")
SYMBOLS = Titles("symbol hgncsymbol mgisymbol genename geneshortname externalgenename featurename")
AMOUNTS = Titles("count umi value freq expr expression")
OF_GENES = Titles(
    "chr chrom chromosome seqname start end stop strand length len width size biotype type description locus entrez "
    "gc max min sd std variance basemean count tpm fpkm rpkm gene symbol accession id refseq ncell dropout"
)
OF_CELLS = Titles(
    r"cluster clustering louvain leiden snnres\d+ type subtype class label annotation group ident identity batch "
    r"sample donor patient subject individual condition treatment tissue stage age sex day time timepoint pseudotime "
    r"plate well lane replicate phase barcode count umi read ngene nfeature genesdetected libsize librarysize "
    r"sizefactor depth percentmt percentmito pctcountsmt doublet tumou?r malignant umap\d tsne\d",
    # Seurat's and scanpy's measures of a cell
    r"^(percent|pct[._]|n(Count|Feature)_|total[._]counts|log(1p|10)|(X_)?(PC|pca|harmony)_\d+$)|(score|ratio)\d*$",
)


def is_title(name: str) -> bool:
    is_gene = name.upper() in ("GC", "IDS", "MAX", "SDS") and not name.islower()
    return not is_gene and any(name in titles for titles in (NAMES, SYMBOLS, OF_GENES, OF_CELLS))


def cell_likeness(names: Sequence[str]) -> int:
    """1 for a list of cells, -1 for one of genes, and 0 if the names do not show which."""
    return any(map(CELL.search, names)) - any(map(GENE.search, names))


def title_likeness(title: str) -> int:
    """The same, by the title above a list."""
    return bool(re.search("cell|barcode", title.lower())) - bool(re.search("gene|symbol|feature|peak", title.lower()))


def is_odd(name: str, others: Sequence[str]) -> bool:
    """Whether it is a plain word among names that a program made, or has small letters where symbols have none."""
    name, others = re.sub(r"\(.*\)", "", name), others[:1000]
    if len(others) < 5 or re.search(r"\d", name) or any(known.search(name) for known in (CELL, GENE, REPORTER)):
        return False
    shapes = Counter(re.sub("[A-Z]0", "0", shape_of(other)) for other in others)
    if sum(count for shape, count in shapes.items() if "0" in shape and count > 2) >= 0.9 * len(others):
        return True
    if name.islower():
        return sum(map(str.islower, others)) <= max(1, len(others) // 10)
    return not name.isupper() and sum(map(str.isupper, others)) >= 0.8 * len(others)


def is_counting(column: Sequence[str]) -> bool:
    return any(all(cell == str(number) for number, cell in enumerate(column, start)) for start in (0, 1))


def cell_names(titles: Sequence[str], columns: Sequence[Sequence[str]]) -> int:
    """Which of these columns names the cells: text before numbers, and then by its title and how little it repeats."""

    def merit(index: int) -> tuple[bool, bool, bool, float]:
        title, column = titles[index], columns[index][:5000]
        distinct, is_text = len(set(column) - MISSING) / max(1, len(column)), not all(map(is_number, column))
        is_index = title in ("", "index", "X", "Unnamed: 0")
        is_titled = is_text if is_index else title in NAMES or cell_likeness(column[:20]) > 0
        return distinct > 0.5, is_titled, is_text, round(distinct, 1)

    return max(range(len(columns)), key=merit)


def gene_names(titles: Sequence[str], columns: Sequence[Sequence[str]]) -> tuple[int, list[str]]:
    """Which of these columns names the genes, and its names. Symbols go before ids, which fill their gaps."""

    def merit(index: int) -> tuple[bool, ...]:
        filled = [cell for cell in columns[index][:5000] if cell not in MISSING]

        def mostly(pattern: str) -> bool:
            return 2 * sum(bool(re.match(pattern, cell)) for cell in filled) > len(filled)

        is_distinct = 2 * len(set(filled)) > len(filled) and not mostly(r".*\s|.*;")
        is_fact = titles[index] in OF_GENES and titles[index] not in NAMES and titles[index].lower() != "description"
        is_named, is_symbol = not all(map(is_number, filled)), not mostly(GENE_ID.pattern)
        return is_distinct, not is_fact, titles[index] in SYMBOLS, is_named, is_symbol, not is_counting(filled)

    best, *others = sorted(range(len(columns)), key=merit, reverse=True)
    spare = columns[others[0] if others else best]
    return best, [other if own in MISSING | {"-"} else own for own, other in zip(columns[best], spare, strict=True)]
