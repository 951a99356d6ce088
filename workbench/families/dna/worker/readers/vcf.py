"""Read the alleles in a VCF file, or in any text whose rows start as a VCF's do."""

import re
from typing import NamedTuple

from workbench.errors import InputError
from workbench.families.dna.worker.readers.loci import CHROMOSOME_NAMES, name_key, position
from workbench.io.missing import is_missing
from workbench.io.source import Source
from workbench.io.worker.lines import Line, read_lines
from workbench.units import MB

LONGEST_LINE = 64 * MB  # a line has a field for each sample
CONTIG = re.compile(r'"?##contig=<(?=.*\bID=([^,>]+))(?=.*\blength=(\d+))')
FIRST_FIELDS = re.compile(r"\S+(?:\s+\S+){,4}")


class Allele(NamedTuple):
    id: str
    chromosome: str
    position: int
    ref: str
    alt: str


def read_vcf(source: Source) -> tuple[list[Allele], dict[str, int]]:
    """Return each alternative allele, and the sizes that the file states for chromosomes."""
    alleles, sizes = [], {}
    lines = read_lines(source, longest_line=LONGEST_LINE)
    for number, text in lines:
        if contig := CONTIG.match(text):
            sizes[contig[1]] = int(contig[2])
        fields = Line(number, next(FIRST_FIELDS.finditer(text))[0]).fields()  # without the samples
        if text.lstrip('"').startswith("#") or _names_columns(fields):
            continue
        base = position(fields[1]) if len(fields) == 5 else None
        if base is None:
            problem = f"{text[:80]!r} does not start with CHROM, POS, ID, REF and ALT, with tabs between them. Fix it."
            raise lines.fault(number, problem)
        chromosome, _, id_, ref, alts = fields
        alleles += [Allele(id_, chromosome, base, ref.upper(), alt) for alt in alts.upper().split(",")]
    if not alleles:
        raise InputError(f"{source['label']} lists no variants.")
    return alleles, sizes


def _names_columns(fields: list[str]) -> bool:
    """Return whether this is #CHROM without its #. E. coli's contig Chromosome is followed by a position."""
    if len(fields) < 2 or name_key(fields[0]) not in CHROMOSOME_NAMES:
        return False
    return fields[1][:1].isalpha() and not is_missing(fields[1])
