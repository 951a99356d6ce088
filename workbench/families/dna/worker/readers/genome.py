"""A genome's FASTA file, read by position, with its chromosomes under UCSC's or Ensembl's names."""

from collections import Counter

from workbench.families.dna.worker.readers.loci import MITOCHONDRION, chromosome_key
from workbench.io.source import Source
from workbench.io.worker.fasta import open_indexed

# UCSC's hg19 is GRCh37, except that its chrM is an older sequence than GRCh37's MT. These are their sizes.
HG19_CHRM = 16_571
GRCH37_CHR1 = 249_250_621


class Genome:
    """`sizes` has the number of bases in each chromosome."""

    def __init__(self, source: Source) -> None:
        self.label = source["label"]
        self._file = open_indexed(source)
        self.sizes: dict[str, int] = {record.name: len(record) for record in self._file}
        keys = Counter(map(chromosome_key, self.sizes))
        self._by_key = {chromosome_key(name): name for name in self.sizes if keys[chromosome_key(name)] == 1}

    def own_name(self, chromosome: str, size: int | None = None) -> str | None:
        """Return the genome's name for a chromosome, or None. `size` is what the file that names it states."""
        for name in (chromosome, f"chr{chromosome}", chromosome.removeprefix("chr")):
            if name in self.sizes:
                return name
        return None if self.other_version(chromosome, size) else self._by_key.get(chromosome_key(chromosome))

    def other_version(self, chromosome: str, size: int | None = None) -> str | None:
        """Return why the genome's mitochondrion cannot stand for this one of another name, or None if it can."""
        name = self._by_key.get(MITOCHONDRION)
        if not name or chromosome_key(chromosome) != MITOCHONDRION:
            return None
        if size is not None:
            problem = f"the genome's {name} has {self.sizes[name]:,} bases, and {chromosome} has {size:,}"
            return problem if size != self.sizes[name] else None
        if self.sizes[name] == HG19_CHRM:
            is_other = "mt" in chromosome.lower()
        else:
            is_other = chromosome == "chrM" and self.sizes.get(self._by_key.get("1", "")) == GRCH37_CHR1
        return "hg19's chrM is an older sequence than MT, with other positions" if is_other else None

    def fetch(self, chromosome: str, start: int, stop: int) -> bytes:
        """Return the bases from `start` up to `stop`, counted from 0, with N beyond the chromosome's ends."""
        low, high = max(0, start), min(stop, self.sizes[chromosome])
        inside = self._file[chromosome][low:high].encode() if low < high else b""
        return (b"N" * (low - start) + inside).ljust(stop - start, b"N")[: stop - start]
