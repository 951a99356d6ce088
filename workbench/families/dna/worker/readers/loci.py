"""How tools write places in a genome: positions, chromosomes, regions, and the titles of their columns."""

import re
from typing import NamedTuple

MITOCHONDRION = "m"
CHROMOSOME_TITLES = {"chr", "chrom", "chromosome", "chrname", "chromosomename", "seqnames", "seqname", "contig"}
START_TITLES = {"start", "chromstart", "chrstart", "peakstart", "startpos", "startposition", "begin"}
END_TITLES = {"end", "chromend", "chrend", "peakend", "endpos", "endposition", "stop"}
WIDTH_TITLES = {"width", "length", "len", "size"}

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
    """Also as R writes 100000, as pandas writes it beside a gap, and in groups of three. 1.000 may be either."""
    if text.isdecimal():
        return int(text)
    if re.fullmatch(r"\d{1,3}([.,'\s]\d{3})+", text):
        return None if "." in text else int(re.sub(r"\D", "", text))
    is_number = re.fullmatch(r"\d+([.,]\d*)?([eE]\+?\d\d?)?", text)
    return int(number) if is_number and (number := float(text.replace(",", "."))).is_integer() else None


def chromosome_key(name: str) -> str:
    """The same for UCSC's and Ensembl's spellings."""
    key = name.lower().removeprefix("chr")
    return MITOCHONDRION if key in _OF_MITOCHONDRION else key


def region_in(text: str) -> Region | None:
    found = next(filter(None, (pattern.search(text) for pattern in _REGIONS)), None)
    return found and Region(chromosome_key(found[1]), position(found[2]) or 0, position(found[3]) or 0)


def region_of(chromosome: str, start: str, end: str) -> Region | None:
    """From three cells of a table."""
    first, last = position(start), position(end)
    return None if first is None or last is None else Region(chromosome_key(chromosome), first, last)


def title_key(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())


def says(title: str, titles: set[str]) -> bool:
    """Whether it is one of these, or has one as a word, like txStart and chr_hg38."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", title)
    return not titles.isdisjoint([title_key(title), *map(str.lower, words)])


def titled(header: list[str], titles: set[str]) -> int | None:
    """The first column with one of these titles."""
    return next((index for index, title in enumerate(header) if title_key(title) in titles), None)


def are_row_numbers(cells: list[str]) -> bool:
    """As pandas and R write them, with gaps if rows were taken out."""
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(set(numbers)) == len(cells)
