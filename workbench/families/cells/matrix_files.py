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
    candidates: dict[str, list[Path]] = {role: [] for role in ROLES}
    for path in beside:
        word = _role_word(path, matrix)
        if word and path not in matrices and _is_of_same_sample(path, matrix, matrices):
            candidates[ROLE_OF[word]].append(path)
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


def _role_word(path: Path, matrix: Path) -> str:
    """Return the word in a file's name that says what it lists, such as "barcodes", or "" if it is no list."""
    word = next((word for word in reversed(_extra_words(path, matrix)) if word in ROLE_OF), "")
    has_other_ending = path.suffix and LIST_ENDINGS.sub("", path.name) == path.name
    return "" if has_other_ending and word not in _words(path.suffix) else word  # genes.png, but x.mtx_rows


def _is_of_same_sample(path: Path, matrix: Path, matrices: list[Path]) -> bool:
    """Return whether a list's name allows it to belong to this one of the folder's matrices."""
    of_list, of_matrix = _sample_words(path), _sample_words(matrix)
    if set(of_list) <= set(of_matrix):
        return True
    is_of_whole_series = of_list[0].startswith("gse") and of_list not in map(_sample_words, matrices)  # on GEO
    has_usual_name = _words(path.name)[-1] in ("barcodes", "features", "genes")
    return is_of_whole_series or (len(matrices) == 1 and set(of_matrix) <= set(of_list) and has_usual_name)


def _closest(lists: list[Path], matrix: Path) -> Path:
    """Return the list whose name is closest to the matrix's. Raise if two different ones are equally close."""

    def distance(path: Path) -> tuple[int, ...]:
        of_list, of_matrix = _sample_words(path), _sample_words(matrix)
        word, extra = _role_word(path, matrix), _extra_words(path, matrix)
        of_samples = (len(set(of_list) - set(of_matrix)), len(set(of_matrix) - set(of_list)), of_list != of_matrix)
        return (*of_samples, ROLES[ROLE_OF[word]].index(word), "names" not in extra, len(extra))

    best, *others = sorted(lists, key=lambda path: (distance(path), len(path.name)))
    if others and distance(others[0]) == distance(best) and _words(others[0].name) != _words(best.name):
        raise InputError(f"Both {best.name} and {others[0].name} may go with {matrix.name}. Move the wrong one away.")
    return best


def _words(name: str) -> list[str]:
    stem = LIST_ENDINGS.sub("", name, 1).lower().removesuffix(".mm")
    return re.findall(r"[^\W_]+", re.sub("(matrix|barcodes|features|genes|peaks)(?![a-z])", r" \1 ", stem))


def _extra_words(path: Path, matrix: Path) -> list[str]:
    return list((Counter(_words(path.name)) - Counter(_words(matrix.name))).elements())


def _sample_words(path: Path) -> list[str]:
    """Return the words of a file's name that tell one sample's files from another's."""
    return [word for word in _words(path.name) if word not in ROLE_OF and not FILLERS.fullmatch(word)]
