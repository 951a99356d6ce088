"""Find a sparse matrix in a folder, and the lists of cells and genes that go with it, by the words in their names."""

import re
from collections import Counter
from pathlib import Path

from workbench.errors import InputError
from workbench.io.questions import Offer, Question

MAX_DEPTH = 3
# What each list may be called. Where a folder has several, an earlier word goes first.
ROLES = {
    "barcodes": ("barcodes", "barcode", "cellnames", "cellids", "cells", "cell", "obs", "coldata", "samples"),
    "features": ("features", "feature", "genenames", "geneids", "genes", "gene", "var", "rowdata", "peaks"),
    "rows": ("rows", "rownames", "row"),
    "columns": ("cols", "colnames", "columns", "col"),
}
ROLE_OF = {word: role for role, words in ROLES.items() for word in words}
FILLERS = re.compile(r"mat(rix)?|mtx|counts?|umis?|expr(ession)?|sparse|dge|all|names?|ids?|list|(meta)?(data)?|info")
SELDOM_MEANT = {"raw", "unfiltered", "velocyto", "unspliced", "nascent", "ambiguous"}  # such a matrix is offered last
MATRIX = re.compile(r".*\.(mtx|mm)(\.txt)?(\.(gz|bz2|xz|zst|zip))?|.*quants_mat\.gz", re.IGNORECASE)
VARIANT = re.compile(r"(UniqueAndMult-|umiDedup-|(un)?spliced\.|ambiguous\.)")  # of STARsolo's matrix.mtx
LIST_ENDINGS = re.compile(r"(\.(tsv|csv|txt|tab|bed))?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def is_matrix(path: Path) -> bool:
    return bool(MATRIX.fullmatch(path.name)) and not path.name.startswith(".") and path.is_file()


def matrix_in(folder: Path) -> Path:
    """Return the matrix that lies least deep in the folder. Raise a Question if there are several."""
    levels = (sorted(filter(is_matrix, folder.glob("*/" * depth + "*"))) for depth in range(MAX_DEPTH + 1))
    found = next(filter(None, levels), [])
    if not found:
        files = [path.name for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
        raise InputError(
            f"{folder} has no matrix.mtx or other .mtx file; it holds {', '.join(files[:6]) or 'nothing'}. "
            "Give the one file that has the counts of all cells, or a list of files."
        )
    found = [path for path in found if path.with_name(f"{path.stem}.mtx.gz") not in found]  # alevin writes it twice
    usual = [path for path in found if not VARIANT.match(path.name)]
    if len(found) == 1 or (len(usual) == 1 and "matrix.mtx" in usual[0].name):
        return (usual or found)[0]

    names = [path.relative_to(folder).as_posix() for path in found if "SJ" not in path.parts[-3:]]  # STAR's junctions
    names.sort(key=lambda name: (len(SELDOM_MEANT.intersection(_words(name))), "total" not in _words(name)))
    offers = [Offer("the matrix in that file", {"layer": name}) for name in names]
    raise Question(f"{folder} holds {len(found):,} matrices. Give the file that you mean, or a list of files.", offers)


def lists_of(matrix: Path) -> dict[str, Path]:
    """Return the matrix's lists by role: `barcodes` and `features`, or else `rows` and `columns`."""
    beside = sorted(path for path in matrix.parent.iterdir() if path.is_file() and not path.name.startswith("."))
    matrices = list(filter(is_matrix, beside))
    candidates: dict[str, list[tuple[tuple[int, ...], Path]]] = {role: [] for role in ROLES}
    for path in beside:
        extra = list((Counter(_words(path.name)) - Counter(_words(matrix.name))).elements())
        word = next((word for word in reversed(extra) if word in ROLE_OF), "")
        is_text = not path.suffix or LIST_ENDINGS.sub("", path.name) != path.name or word in _words(path.suffix)
        if word and is_text and path not in matrices and (apart := _sample_distance(path, matrix, matrices)):
            distance = (*apart, ROLES[ROLE_OF[word]].index(word), "names" not in extra, len(extra))
            candidates[ROLE_OF[word]].append((distance, path))
    for pair in (("barcodes", "features"), ("rows", "columns")):
        if all(candidates[role] for role in pair):
            return {role: _closest(candidates[role], matrix) for role in pair}

    role, listed = ("features", "genes") if candidates["barcodes"] else ("barcodes", "cells")
    before, word, after = re.split(r"\.(?:mtx|mm)\b", matrix.name)[0].rpartition("matrix")
    wanted = f"{before}{role}{after}.tsv" if word else f"{after}.{role}.tsv"
    raise InputError(
        f"{matrix.parent} has no {wanted}, nor another list of the {listed} of {matrix.name}. "
        "Put the list there under that name."
    )


def _sample_distance(path: Path, matrix: Path, matrices: list[Path]) -> tuple[int, ...] | None:
    """Return how much the samples in the names of a list and a matrix differ, or None if they are not the same."""
    of_list, of_matrix = _sample_words(path), _sample_words(matrix)
    num_extra, num_lacking = len(set(of_list) - set(of_matrix)), len(set(of_matrix) - set(of_list))
    is_of_whole_series = "".join(of_list).startswith("gse") and of_list not in map(_sample_words, matrices)  # on GEO
    has_usual_name = _words(path.name)[-1] in ("barcodes", "features", "genes")
    is_same = not num_extra or is_of_whole_series or (len(matrices) == 1 and not num_lacking and has_usual_name)
    return (num_extra, num_lacking, of_list != of_matrix) if is_same else None


def _closest(lists: list[tuple[tuple[int, ...], Path]], matrix: Path) -> Path:
    """Return the list with the least distance. Raise if two different ones are equally close."""
    least, _ = min(lists)
    best, *others = sorted((path for distance, path in lists if distance == least), key=lambda path: len(path.name))
    if others and _words(others[0].name) != _words(best.name):
        raise InputError(f"Both {best.name} and {others[0].name} may go with {matrix.name}. Move the wrong one away.")
    return best


def _words(name: str) -> list[str]:
    stem = LIST_ENDINGS.sub("", name, 1).lower().removesuffix(".mm")
    return re.findall(r"[^\W_]+", re.sub("(matrix|barcodes|features|genes|peaks)(?![a-z])", r" \1 ", stem))


def _sample_words(path: Path) -> list[str]:
    """Return the words of a file's name that tell one sample's files from another's."""
    return [word for word in _words(path.name) if word not in ROLE_OF and not FILLERS.fullmatch(word)]
