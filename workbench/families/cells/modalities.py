"""The modalities that cells are measured in. Each is an entity type, and goes by several names in users' files."""

import re
from collections.abc import Collection, Iterable, Mapping

from workbench.errors import InputError, suggest

GENE, PEAK, PROTEIN = "gene", "peak", "protein"
FEATURE_TYPES = {GENE: "Gene Expression", PEAK: "Peaks", PROTEIN: "Antibody Capture"}  # as 10x names them
OTHER_NAMES = {
    GENE: ("gene expression", "gene", "genes", "gex", "rna", "mrna"),
    PEAK: ("peaks", "peak", "atac", "chromatin accessibility", "accessibility"),
    PROTEIN: ("antibody capture", "antibody", "protein", "proteins", "prot", "adt", "cite", "ab", "abseq"),
}
ALL = "all"
# How BD Rhapsody, BioLegend, CITE-seq-Count and Cell Ranger mark features in their names, and 10x's type for each.
MARKS = re.compile(
    r"(?P<tag>(?i:[\W_]stAbO$|^hashtag|^sample.?tag|(^|[\W_])HTO([\W_]|\d|$)|^CMO\d{3}$))"
    r"|(?P<antibody>(?i:[\W_](pAbO|ADT|AbSeq|prot)$|TotalSeq|^(ADT|CITE|prot)_|\(Ab\)$|^anti.(human|mouse|CD\d))"
    r"|^A[bB]_|_A[bB]$|^ADT[-.:]|^CD\w+_protein$)"
    r"|(?P<peak>^(chr\w+[:_-]|[\w.]+:|[A-Z]{2}\d{6}\.\d[_-])\d+[_-]\d+$|^[\w.]+[_-]\d{4,}[_-]\d{4,}$)"
)


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def modality_of(name: str) -> str | None:
    """Return the modality that a feature type or a MuData's key stands for, if any."""
    return next((modality for modality, names in OTHER_NAMES.items() if words_of(name) in names), None)


def likeliest_modality(names: Iterable[str], features: Mapping[str, Collection[str]]) -> str:
    """Return which of a model's modalities some features without types are. Proteins are often named as genes.

    It is the one that has most of the names and, of several, the fewest others.
    """
    given = set(names)
    shared = {modality: len(given.intersection(own)) for modality, own in features.items()}
    return max(features, key=lambda one: (shared[one], -len(features[one]) if shared[one] else 0))


def checked_modalities(given: object) -> str | list[str] | None:
    """Return the argument `modalities=` as None, "all", or a list of modalities in their usual order."""
    if given is None or (isinstance(given, str) and given == ALL):
        return given
    names = [given] if isinstance(given, str) else given
    known = list(FEATURE_TYPES.values())
    if not (isinstance(names, list | tuple | set) and names and all(isinstance(name, str) for name in names)):
        raise InputError(f'modalities={given!r:.80} must be "all", or a list of some of {known}.')
    if unknown := [name for name in names if not modality_of(name)]:
        raise InputError(
            f"modalities= has {unknown[0]!r}, and only genes, peaks and proteins can be embedded. "
            + suggest(unknown[0], [ALL, *known] if isinstance(given, str) else known)
        )
    return [modality for modality in FEATURE_TYPES if modality in map(modality_of, names)]


def label_of(modality: str, name: str) -> str:
    """Return what a feature is called among all features if another has its name, as the protein CD4 does."""
    return f"{name} ({modality})"
