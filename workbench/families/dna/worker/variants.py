"""Score the variants of a VCF file: predict on a window of the genome with each allele, and take the difference."""

import numpy as np
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.worker.codes import encode
from workbench.families.dna.worker.network import stored_network
from workbench.families.dna.worker.readers.genome import Genome
from workbench.families.dna.worker.readers.vcf import read_vcf
from workbench.io.source import Source
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles

VARIANTS_AT_ONCE = 1024
VARIANT_COLUMNS = ("id", "chrom", "position", "ref", "alt", "status")
OK = "ok"  # the status of a variant that is scored
# Against another build, about half of all variants have neither allele in the genome, and a quarter match by chance.
MAX_MISMATCHED_SHARE = 0.2
MAX_MISMATCHED_COUNT = 2


@calls.variants.implementation
def variants(model: ModelFiles, vcf: Source, genome: Source) -> pa.Table:
    """Return a row for each alternative allele and target."""
    alleles, chromosome_sizes = read_vcf(vcf)
    network = stored_network(model)
    reference = Genome(genome)
    length = network.settings["length"]
    targets = network.settings["targets"]
    check_room(len(alleles) * len(targets) * 150, "These scores", "Split the VCF into parts")

    cutter = _WindowCutter(reference, chromosome_sizes, length)
    predictions = np.full((len(alleles), 2, len(targets)), np.nan, np.float32)  # reference, then alternative
    rows = []
    for start in range(0, len(alleles), VARIANTS_AT_ONCE):
        scored = []
        windows = []
        block = alleles[start : start + VARIANTS_AT_ONCE]
        for number, (id_, chromosome, position, ref, alt) in enumerate(block, start):
            status, pair = cutter.cut(chromosome, position, ref, alt)
            rows.append((id_, chromosome, position, ref, alt, status))
            if pair:
                scored.append(number)
                windows += pair
        if windows:
            _, predicted = network.outputs(encode(windows, length, [reference.label] * len(windows)))
            predictions[scored] = predicted.reshape(len(scored), 2, -1)
    _check_build(cutter.site_matches, vcf["label"], reference.label)
    return _as_table(rows, predictions, targets)


class _WindowCutter:
    """Cuts the windows about variants out of a genome, and records which sites agree with it."""

    def __init__(self, genome: Genome, chromosome_sizes: dict[str, int], length: int) -> None:
        self._genome = genome
        self._chromosome_sizes = chromosome_sizes  # as the VCF states them
        self._length = length
        # For each chromosome and position, whether the genome has any allele that the file lists there.
        self.site_matches: dict[tuple[str, int], bool] = {}

    def cut(self, chromosome: str, position: int, ref: str, alt: str) -> tuple[str, list[bytes]]:
        """Return a variant's status, and its windows with the reference and the alternative allele if that is OK.

        Both windows start at the same base, which centres the variant. After an indel the alternative window
        ends earlier or later in the genome, so that both have the same length.
        """
        size = self._chromosome_sizes.get(chromosome)
        name = self._genome.own_name(chromosome, size)
        if not name:
            return self._genome.other_version(chromosome, size) or "the genome lacks this chromosome", []

        flank = (self._length - 1) // 2
        window = self._genome.fetch(name, position - 1 - flank, position + self._length + len(ref)).upper()
        matches = window[flank:].startswith((ref.encode(), alt.encode(), b"N"))
        site = (chromosome, position)
        self.site_matches[site] = matches or self.site_matches.get(site, False)

        in_genome = window[flank : flank + len(ref)].decode()
        if in_genome != ref:
            return f"reference mismatch: the genome has {in_genome}", []
        if alt.strip("ACGTN"):
            return "the alternative allele is not a sequence", []
        with_alt = window[:flank] + alt.encode() + window[flank + len(ref) :]
        return OK, [window[: self._length], with_alt[: self._length]]


def _check_build(site_matches: dict[tuple[str, int], bool], vcf: str, genome: str) -> None:
    """Refuse a genome of another build, where variants that match by chance would be scored at the wrong site."""
    mismatched = [site for site, matches in site_matches.items() if not matches]
    if len(mismatched) > max(MAX_MISMATCHED_COUNT, MAX_MISMATCHED_SHARE * len(site_matches)):
        chromosome, position = mismatched[0]
        raise InputError(
            f"At {len(mismatched):,} of the {len(site_matches):,} sites in {vcf}, such as {chromosome}:{position}, "
            f"{genome} has none of the listed alleles, so the others may match by chance. Give the build of the genome "
            "that the variants were called on, with positions that count from 1 and alleles of the forward strand."
        )


def _as_table(rows: list[tuple], predictions: np.ndarray, targets: list[str]) -> pa.Table:
    """Repeat each variant's row for each target, beside its predictions. `sad` is Basset's name for alt minus ref."""
    repeated = np.repeat(np.arange(len(rows)), len(targets))
    columns = {}
    for name, values in zip(VARIANT_COLUMNS, zip(*rows, strict=True), strict=True):
        columns[name] = pa.array(list(values)).take(repeated)
    with_ref = predictions[:, 0].ravel()
    with_alt = predictions[:, 1].ravel()
    columns |= {"target": targets * len(rows), "ref_pred": with_ref, "alt_pred": with_alt, "sad": with_alt - with_ref}
    return pa.table(columns)
