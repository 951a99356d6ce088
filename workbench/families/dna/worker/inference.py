"""Apply a network to sequences: stored ones, typed ones, all mutations of one, and the alleles of variants."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.dna import calls
from workbench.families.dna.worker.codes import StoredSequences, decode, encode
from workbench.families.dna.worker.network import stored_network
from workbench.families.dna.worker.readers.genome import Genome
from workbench.families.dna.worker.readers.vcf import read_vcf
from workbench.jobs.calls import Matrix, Output
from workbench.jobs.worker.server import check_room
from workbench.models.calls import ModelFiles
from workbench.models.worker.networks.inference import store_outputs

ROWS_AT_ONCE = 1024
VARIANT_COLUMNS = ("id", "chrom", "position", "ref", "alt", "status")
# Against another build, about half of all variants have neither allele in the genome, and a quarter match by chance.
MOST_FOREIGN_SHARE, MOST_FOREIGN_COUNT = 0.2, 2


@calls.infer.implementation
def infer(model: ModelFiles, output: Output) -> None:
    data, network = StoredSequences(model.data), stored_network(model)
    blocks = np.split(np.arange(data.num_entities), range(ROWS_AT_ONCE, data.num_entities, ROWS_AT_ONCE))
    store_outputs(model, (network.outputs(data.codes(rows)) for rows in blocks), output)


def _codes_of(model: ModelFiles, length: int, given: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Of sequences, whose blanks and line ends do not count, or of the model's own by name; and which are names."""
    data, texts = StoredSequences(model.data), ["".join(text.split()) for text in given]
    rows = data.look_up(pa.array([text.strip() for text in given], pa.string()), 0)
    is_name = (rows >= 0) & np.array([len(text) != length or not text.isalpha() for text in texts], bool)
    for place in (place for place, text in enumerate(texts) if len(text) != length and not is_name[place]):
        if texts[place].startswith(">") or sum(len(line) == length for line in given[place].split()) > 1:
            raise InputError("This text is FASTA, or has several sequences. Give a list of sequences, or a file.")
        if sum(map(texts[place].upper().count, "ACGTUN")) < 0.9 * len(texts[place]):
            data.find([given[place][:200]])  # says that there is no such name
        raise InputError(
            f"The model takes {length} bases, and {texts[place][:20]!r}... has {len(texts[place])}. "
            "Trim it, or pad it with N."
        )
    codes, typed = np.empty((len(texts), length), np.uint8), [texts[place] for place in np.flatnonzero(~is_name)]
    codes[~is_name] = encode([own.encode("ascii", "replace") for own in typed], length, [f"{t[:20]}..." for t in typed])
    if is_name.any():
        codes[is_name] = data.codes(rows[is_name])
    return codes, is_name


@calls.predict.implementation
def predict(model: ModelFiles, given: list[str]) -> Matrix:
    network = stored_network(model)
    codes, is_name = _codes_of(model, network.settings["length"], given)
    index: list[Any] = [text.strip() for text in given] if is_name.all() else list(range(len(given)))
    return Matrix(np.ascontiguousarray(network.outputs(codes)[1]), index, network.settings["targets"])


@calls.mutagenesis.implementation
def mutagenesis(model: ModelFiles, sequence: str, target: str | None) -> pa.Table:
    network = stored_network(model)
    codes, _ = _codes_of(model, network.settings["length"], [sequence])
    length, targets = codes.shape[1], network.settings["targets"]
    mutants = np.repeat(codes, 4 * length, axis=0)
    mutants[np.arange(4 * length), np.repeat(np.arange(length), 4)] = np.tile(np.arange(4), length)
    reference = network.outputs(codes)[1][0]
    chosen = int(reference.argmax()) if target is None else targets.index(target)
    changes = network.outputs(mutants)[1][:, chosen].reshape(length, 4) - reference[chosen]
    changes[np.arange(4) == codes.T] = 0
    columns = {"base": list(decode(codes)[0]), **dict(zip("ACGT", changes.T, strict=True))}
    columns |= {"loss": np.maximum(-changes.min(axis=1), 0), "gain": np.maximum(changes.max(axis=1), 0)}
    return pa.table({**columns, "target": [targets[chosen]] * length})


@calls.variants.implementation
def variants(model: ModelFiles, vcf: Path, genome: Path, encoding: str | None) -> pa.Table:
    """Both windows start at the same base, which centres the variant; the right end makes up for an indel."""
    alleles, sizes, warnings = read_vcf(vcf, encoding)
    network, reference = stored_network(model), Genome(genome, encoding)
    length, targets, rows = network.settings["length"], network.settings["targets"], []
    check_room(len(alleles) * len(targets) * 150, "These scores", "Split the VCF into parts")
    scores = np.full((len(alleles), 2, len(targets)), np.nan, np.float32)
    has_an_allele: dict[tuple[str, int], bool] = {}  # for each site, whether the genome has any that the file lists
    for start in range(0, len(alleles), ROWS_AT_ONCE):
        scored, texts = [], []
        for number, (id_, chromosome, position, ref, alt) in enumerate(alleles[start : start + ROWS_AT_ONCE], start):
            name, left, status = reference.own_name(chromosome, sizes.get(chromosome)), (length - 1) // 2, "ok"
            window = reference.fetch(name, position - 1 - left, position + length + len(ref)).upper() if name else b""
            if not name:
                status = (
                    reference.other_version(chromosome, sizes.get(chromosome)) or "the genome lacks this chromosome"
                )
            elif (found := window[left : left + len(ref)].decode()) != ref:
                status = f"reference mismatch: the genome has {found}"
            elif alt.strip("ACGTN"):
                status = "the alternative allele is not a sequence"
            else:
                scored.append(number)
                texts += [window[:length], (window[:left] + alt.encode() + window[left + len(ref) :])[:length]]
            if name:
                fits = window[left:].startswith((ref.encode(), alt.encode(), b"N"))
                has_an_allele[chromosome, position] = fits or has_an_allele.get((chromosome, position), False)
            rows.append((id_, chromosome, position, ref, alt, status))
        if texts:
            _, predicted = network.outputs(encode(texts, length, [reference.label] * len(texts)))
            scores[scored] = predicted.reshape(len(scored), 2, -1)
    _check_build(has_an_allele, vcf.name, reference.label)
    table = pa.table(dict(zip(VARIANT_COLUMNS, map(list, zip(*rows, strict=True)), strict=True)))
    table = table.take(np.repeat(np.arange(len(rows)), len(targets)))
    before, after = scores[:, 0].ravel(), scores[:, 1].ravel()
    more = {"target": targets * len(rows), "ref_pred": before, "alt_pred": after, "sad": after - before}
    columns = dict(zip(table.column_names, table.columns, strict=True)) | more
    return pa.table(columns, metadata={calls.WARNINGS: json.dumps(warnings + reference.warnings)})


def _check_build(has_an_allele: dict[tuple[str, int], bool], vcf: str, genome: str) -> None:
    """The variants that match another build by chance would be scored at the wrong place."""
    foreign = [site for site, fits in has_an_allele.items() if not fits]
    if len(foreign) > max(MOST_FOREIGN_COUNT, MOST_FOREIGN_SHARE * len(has_an_allele)):
        chromosome, position = foreign[0]
        raise InputError(
            f"At {len(foreign):,} of the {len(has_an_allele):,} sites in {vcf}, such as {chromosome}:{position}, "
            f"{genome} has none of the listed alleles, so the others may match by chance. Give the build of the genome "
            "that the variants were called on, with positions that count from 1 and alleles of the forward strand."
        )
