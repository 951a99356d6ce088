"""A genome's FASTA file, read by position."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from workbench.errors import InputError
from workbench.families.dna.worker.readers import fasta
from workbench.families.dna.worker.readers.loci import MITOCHONDRION, chromosome_key
from workbench.io.worker.streams import TextStream
from workbench.store import home
from workbench.store.files import read_json, replacing, stamp_of, write_json

# UCSC's hg19 is GRCh37, except that its chrM is an older sequence than GRCh37's MT.
HG19_CHRM, GRCH37_CHR1 = 16_571, 249_250_621
PLAIN_START = re.compile(rb"(?:>[!-~][\t -~]*+(?:\r?\n[A-Za-z]*+)*+)++\r?")


class Genome:
    """Its index, and a plain copy if it needs one, are kept in the cache: nothing is written beside it."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        import pyfaidx

        self.label, copy = path.name, home.cached("bases", path, stamp_of(path), encoding)
        index, account = copy.with_suffix(".fai"), copy.with_suffix(".json")
        if not ((facts := read_json(account)) and index.exists() and (facts["in_place"] or copy.exists())):
            stream = TextStream(path, self.label, encoding)
            with replacing(index) as partial:
                if not (in_place := _index_in_place(path, partial)):
                    _copy(stream, copy, partial)
            write_json(account, facts := {"in_place": in_place, "warnings": stream.warnings()})
        self.warnings: list[str] = facts["warnings"]
        plain = path if facts["in_place"] else copy
        try:
            self._file = pyfaidx.Fasta(str(plain), indexname=str(index), as_raw=True, rebuild=False)
        except ValueError as error:
            raise InputError(f"{self.label} cannot be read as a genome's FASTA ({error}).") from None
        self.sizes: dict[str, int] = {name: len(self._file[name]) for name in self._file.keys()}  # noqa: SIM118
        keys = Counter(map(chromosome_key, self.sizes))
        self._by_key = {key: name for name in self.sizes if keys[key := chromosome_key(name)] == 1}

    def own_name(self, chromosome: str, size: int | None = None) -> str | None:
        """As the genome spells it. `size` is the chromosome's, if the file that names it says."""
        for name in (chromosome, f"chr{chromosome}", chromosome.removeprefix("chr")):
            if name in self.sizes:
                return name
        return None if self.other_version(chromosome, size) else self._by_key.get(chromosome_key(chromosome))

    def other_version(self, chromosome: str, size: int | None = None) -> str | None:
        """Why the genome's mitochondrion, which has another name, cannot stand for this one."""
        if chromosome_key(chromosome) != MITOCHONDRION or not (own := self._by_key.get(MITOCHONDRION)):
            return None
        if size is not None:
            problem = f"the genome's {own} has {self.sizes[own]:,} bases, and {chromosome} has {size:,}"
            return problem if size != self.sizes[own] else None
        if self.sizes[own] == HG19_CHRM:
            is_other = "mt" in chromosome.lower()
        else:
            is_other = chromosome == "chrM" and self.sizes.get(self._by_key.get("1", "")) == GRCH37_CHR1
        return "hg19's chrM is an older sequence than MT, with other positions" if is_other else None

    def fetch(self, chromosome: str, start: int, stop: int) -> bytes:
        """Counted from 0. Beyond the chromosome's ends, bases are unknown."""
        low, high = max(0, start), min(stop, self.sizes[chromosome])
        inside = self._file[chromosome][low:high].encode() if low < high else b""
        return (b"N" * (low - start) + inside).ljust(stop - start, b"N")[: stop - start]


def _index_in_place(path: Path, index: Path) -> bool:
    """Whether the file is plain text in lines of one length, which are then read where they lie."""
    import pyfaidx

    with path.open("rb") as file:
        is_plain = PLAIN_START.fullmatch(file.read(2**16).removesuffix(b">"))
    if is_plain and path.suffix.lower() not in (".gz", ".bgz", ".bz2", ".zip"):  # pyfaidx goes by the suffix
        with suppress(pyfaidx.FastaIndexingError, ValueError):
            pyfaidx.Faidx(str(path), indexname=str(index)).close()
            return True
    return False


def _copy(stream: TextStream, copy: Path, index: Path) -> None:
    """Each chromosome goes on one line, so its entry in the index follows from where it starts and ends."""
    starts: dict[str, int] = {}
    sizes, name = Counter[str](), ""
    fasta.is_fasta(TextStream(stream.path, stream.label, stream.encoding))
    with replacing(copy) as partial, partial.open("wb") as plain:
        for more, started in fasta.stretches(stream):
            sizes[name] += plain.write(more)
            for header, bases in started:
                if (name := next(iter(header.split()), "")) in starts or not name:
                    raise InputError(f"{stream.label} must give each chromosome a name of its own: see >{header[:80]}.")
                plain.write(b"\n" * bool(starts) + f">{name}\n".encode())
                starts[name] = plain.tell()
                sizes[name] += plain.write(bases)
        plain.write(b"\n")
    entries = (f"{name}\t{sizes[name]}\t{start}\t{sizes[name]}\t{sizes[name] + 1}\n" for name, start in starts.items())
    index.write_text("".join(entries), "utf-8")
