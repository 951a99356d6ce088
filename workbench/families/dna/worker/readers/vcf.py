"""The alleles in a VCF file, or in any text whose rows start as a VCF's do."""

import re
from pathlib import Path
from typing import NamedTuple

from workbench.errors import InputError
from workbench.families.dna.worker.readers.loci import CHROMOSOME_TITLES, position, title_key
from workbench.io.worker.streams import TextStream
from workbench.units import MB

LONGEST_LINE = 64 * MB  # a line has a field for each sample
MISSING = {"NA", "NaN", "nan"}


class Allele(NamedTuple):
    id: str
    chromosome: str
    position: int
    ref: str
    alt: str


def read_vcf(path: Path, encoding: str | None) -> tuple[list[Allele], dict[str, int], list[str]]:
    """Each alternative allele, the sizes that the file states for chromosomes, and any warnings."""
    stream, alleles, sizes = TextStream(path, path.name, encoding, longest_line=LONGEST_LINE), [], {}
    for first, block in stream.blocks():
        for place, line in enumerate(block.decode().split("\n"), first):
            fields = [field.strip('"') for field in line.split(maxsplit=5)[:5]]
            if contig := re.match(r'"?##contig=<(?=.*\bID=([^,>]+))(?=.*\blength=(\d+))', line):
                sizes[contig[1]] = int(contig[2])
            if not fields or fields[0].startswith("#") or _is_header(fields):
                continue
            if len(fields) < 5 or (base := position(fields[1])) is None:
                raise InputError(
                    f"{path.name}, line {place:,} does not start with CHROM, POS, ID, REF and ALT, with tabs between "
                    f"them: {line[:80]!r}."
                )
            alleles += [Allele(fields[2], fields[0], base, fields[3].upper(), a) for a in fields[4].upper().split(",")]
    if not alleles:
        raise InputError(f"{path} lists no variants.")
    return alleles, sizes, stream.warnings()


def _is_header(fields: list[str]) -> bool:
    """A contig may be named like the column, as E. coli's Chromosome is. Its rows go on with a position."""
    if len(fields) < 2 or title_key(fields[0]) not in CHROMOSOME_TITLES:
        return False
    return fields[1][:1].isalpha() and fields[1] not in MISSING
