"""How tools write places in a genome: positions, chromosomes, regions, and the usual names of columns."""

import re
from typing import NamedTuple

MITOCHONDRION = "m"
CHROMOSOME_NAMES = {"chr", "chrom", "chromosome", "chrname", "chromosomename", "seqnames", "seqname", "contig"}
START_NAMES = {"start", "chromstart", "chrstart", "peakstart", "startpos", "startposition", "begin"}
END_NAMES = {"end", "chromend", "chrend", "peakend", "endpos", "endposition", "stop"}
WIDTH_NAMES = {"width", "length", "len", "size"}
ID_NAMES = {"name", "names", "id", "seqid", "sequenceid", "peak", "peakid", "peakname", "gene", "geneid", "header"}
SEQUENCE_NAMES = {"sequence", "sequences", "seq", "dna"}
CLASS_NAMES = {"label", "labels", "class", "classes", "category", "type", "group", "cluster"}
POINT_NAMES = {"pos", "position", "summit", "abssummit", "mid", "midpoint", "center", "centre", "tss", "bp", "coord"}
COORDINATE_NAMES = START_NAMES | END_NAMES | WIDTH_NAMES | POINT_NAMES | {"strand"}
STRANDS = {"+", "-", ".", "*"}

_OF_MITOCHONDRION = {"mt", "mito", "mtdna", "mitochondria", "mitochondrion", "mitochondrion_genome"}
_POSITION = r"\d(?:\.\d+)?e\+\d\d|\d{1,3}(?:,\d{3})+|\d+"
_REGIONS = [
    re.compile(pattern.replace("@", f"({_POSITION})"))
    for pattern in (
        r"\b(?:chromosome|scaffold|primary_assembly):[^:\s]*:([^:\s]+):@:@",  # Ensembl
        r"(?<![^\W_])(chr[\w.]+):@-@(?!.*::)",
        r"([^\s:|=;,]+):@-@(?!.*::)",  # bedtools puts a name and :: in front
        r"(?<![^\W_])(chr[^\W_]+)[-_:.]@[-_:.]@(?![^\W_])",  # R makes points of : and -
    )
]


class Region(NamedTuple):
    chromosome: str  # as `chromosome_key` gives it
    start: int
    end: int


def position(text: str) -> int | None:
    """Return the position in a cell, or None. It may be written as 1e+05, 7.0 or 1,000, but not as 1.000."""
    if text.isdecimal():
        return int(text)
    if re.fullmatch(r"\d{1,3}([.,'\s]\d{3})+", text):
        return None if "." in text else int(re.sub(r"\D", "", text))
    if not re.fullmatch(r"\d+([.,]\d*)?([eE]\+?\d\d?)?", text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else None


def chromosome_key(name: str) -> str:
    """Return a name that is the same for UCSC's and Ensembl's spellings of a chromosome."""
    key = name.lower().removeprefix("chr").removesuffix(".0")  # pandas writes 7.0 for 7
    return MITOCHONDRION if key in _OF_MITOCHONDRION else key


def region_in(text: str) -> Region | None:
    """Return the region that a name or a FASTA header states, as in chr1:100-700, or None."""
    found = next(filter(None, (pattern.search(text) for pattern in _REGIONS)), None)
    return found and region_of(*found.groups())


def region_of(chromosome: str, start: str, end: str) -> Region | None:
    """Return the region in three cells of a table, or None."""
    first, last = position(start), position(end)
    return None if first is None or last is None else Region(chromosome_key(chromosome), first, last)


def name_key(name: str) -> str:
    """Return a column's name in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", name.lower())


def is_made_up(name: str) -> bool:
    """Return whether a column has no name, or one that R or pandas gave it."""
    return bool(re.fullmatch(r"([VX]|Unnamed: )?\d*", name))


def has_word(name: str, words: set[str]) -> bool:
    """Return whether a column's name is one of these words, or holds one, as txStart and chr_hg38 do."""
    parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return not words.isdisjoint([name_key(name), *map(str.lower, parts)])
