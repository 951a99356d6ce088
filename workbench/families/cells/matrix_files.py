"""Find a sparse matrix in a folder, and the lists of cells and genes that go with it, by the words in their names."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from workbench.errors import InputError
from workbench.io.questions import Offer, Question

DEEPEST, MOST_OFFERS = 3, 8
# What a list is called. Where a folder has several, an earlier word goes first.
ROLES = {
    "barcodes": ("barcodes", "barcode", "cellnames", "cellids", "cells", "cell", "obs", "coldata", "samples"),
    "features": ("features", "feature", "genenames", "geneids", "genes", "gene", "var", "rowdata", "peaks"),
    "rows": ("rows", "rownames", "row"),
    "columns": ("cols", "colnames", "columns", "col"),
}
ROLE_OF = {word: role for role, words in ROLES.items() for word in words}
FILLERS = re.compile(r"mat(rix)?|mtx|counts?|umis?|expr(ession)?|sparse|dge|all|names?|ids?|list|(meta)?(data)?|info")
MATRIX = re.compile(r".*\.(mtx|mm)(\.txt)?(\.(gz|bz2|xz|zst|zip))?|.*quants_mat\.gz", re.IGNORECASE)
VARIANT = re.compile(r"(UniqueAndMult-|umiDedup-|(un)?spliced\.|ambiguous\.)")  # of STARsolo's matrix.mtx
LIST_ENDINGS = re.compile(r"(\.(tsv|csv|txt|tab|bed))?(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def is_matrix(path: Path) -> bool:
    return bool(MATRIX.fullmatch(path.name)) and not path.name.startswith(".") and path.is_file()


def matrix_in(folder: Path, layer: str | None) -> tuple[Path, str | None]:
    """The matrix, and `layer` unless that chose it."""
    if layer and is_matrix(folder / layer):
        return folder / layer, None
    levels = (sorted(filter(is_matrix, folder.glob("*/" * depth + "*"))) for depth in range(DEEPEST + 1))
    found = next(filter(None, levels), [])
    # alevin writes its matrix twice, and STARsolo puts variants beside the usual one.
    found = [path for path in found if path.with_name(f"{path.stem}.mtx.gz") not in found]
    usual = [path for path in found if not VARIANT.match(path.name)]
    if len(found) == 1 or (len(usual) == 1 and "matrix.mtx" in usual[0].name):
        return (usual or found)[0], layer
    if not found:
        files = [path.name for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
        raise InputError(
            f"{folder} has no matrix.mtx or other .mtx file; it holds {', '.join(files[:6]) or 'nothing'}. "
            "Give the one file that has the counts of all cells."
        )
    raise _which_matrix(folder, found)


def _which_matrix(folder: Path, found: list[Path]) -> InputError:
    def doubtfulness(name: str) -> int:
        words = set(_words(name))
        return len(words & {"raw", "unfiltered", "velocyto", "unspliced", "nascent", "ambiguous"}) - ("total" in words)

    names = [path.relative_to(folder).as_posix() for path in found if path.parent.name != "SJ"]  # STAR's junctions
    offers: list[Offer] = []
    for name in sorted(names, key=doubtfulness):
        with suppress(InputError):
            if len(offers) < MOST_OFFERS:
                lists = " and ".join(path.name for path in lists_of(folder / name).values())
                offers.append(Offer(f"with {lists}", {"layer": name}))
    return Question(f"{folder} holds {len(found):,} matrices. Give the file that you mean.", offers)


def lists_of(matrix: Path) -> dict[str, Path]:
    """`barcodes` and `features`, or else `rows` and `columns`."""
    beside = sorted(path for path in matrix.parent.iterdir() if path.is_file() and not path.name.startswith("."))
    matrices = list(filter(is_matrix, beside))
    ranked: dict[str, list[tuple[tuple[int, ...], Path]]] = {role: [] for role in ROLES}
    for path in beside:
        if path not in matrices and (fit := _fit(path, matrix, matrices)):
            ranked[fit[0]].append((fit[1], path))
    for pair in (("barcodes", "features"), ("rows", "columns")):
        if all(ranked[role] for role in pair):
            return {role: _best(ranked[role], matrix) for role in pair}
    role = "features" if ranked["barcodes"] else "barcodes"
    before, word, after = re.split(r"\.(?:mtx|mm)\b", matrix.name)[0].rpartition("matrix")
    wanted = f"{before}{role}{after}.tsv" if word else f"{after}.{role}.tsv"
    raise InputError(
        f"{matrix.parent} has no {wanted}, nor another list of the {'genes' if role == 'features' else 'cells'} of "
        f"{matrix.name}. Put the list there under that name."
    )


def symbols_of(matrix: Path) -> dict[str, Path]:
    """The table in which simpleaf gives the symbols of alevin-fry's genes."""
    path = matrix.parent.parent / "gene_id_to_name.tsv"
    return {"symbols": path} if "quants_mat" in matrix.name and path.is_file() else {}


def _fit(path: Path, matrix: Path, matrices: list[Path]) -> tuple[str, tuple[int, ...]] | None:
    """The role that a file may have for this matrix, and its rank, of which the lowest is best."""
    words, own = _words(path.name), _words(matrix.name)
    rest = list((Counter(words) - Counter(own)).elements())
    said = next((word for word in reversed(rest) if word in ROLE_OF), None)
    stem = LIST_ENDINGS.sub("", path.name, 1)
    if not said or (stem == path.name and path.suffix and said not in _words(path.suffix[1:])):
        return None
    role, mine, its = ROLE_OF[said], _sample(words), _sample(own)
    if foreign := set(mine) - set(its):
        is_of_series = mine[0].startswith("gse") and not any(_sample(_words(m.name)) == mine for m in matrices)
        is_alone = len(matrices) == 1 and set(its) <= set(mine) and words[-1] in ("barcodes", "features", "genes")
        if not is_of_series and not is_alone:
            return None
    distance = (len(foreign), len(set(its) - set(mine)), mine != its)
    return role, (*distance, ROLES[role].index(said), "names" not in rest, len(rest), len(path.name) - len(stem))


def _best(ranked: list[tuple[tuple[int, ...], Path]], matrix: Path) -> Path:
    (rank, best), *others = sorted(ranked)
    for other_rank, other in others[:1]:
        if other_rank[:-1] == rank[:-1] and _words(other.name) != _words(best.name):
            raise InputError(f"Both {best.name} and {other.name} may go with {matrix.name}. Move the other one away.")
    return best


def _words(name: str) -> list[str]:
    stem = LIST_ENDINGS.sub("", name, 1).lower().removesuffix(".mm")
    return re.findall(r"[^\W_]+", re.sub("(matrix|barcodes|features|genes|peaks)(?![a-z])", r" \1 ", stem))


def _sample(words: list[str]) -> list[str]:
    """The words that tell one sample's files from another's."""
    return [word for word in words if word not in ROLE_OF and not FILLERS.fullmatch(word)]
