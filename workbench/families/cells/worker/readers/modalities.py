"""Keep the modalities that were asked for, and join sources that hold the same cells in different ones."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from workbench.errors import InputError
from workbench.families.cells.modalities import ALL, FEATURE_TYPES, GENE, likeliest_modality, modality_of, words_of
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers.names import cell_likeness
from workbench.families.cells.worker.readers.study import AS_MODALITIES, FEW_IN_COMMON, MIN_IN_COMMON
from workbench.io.questions import Offer, Question, literal
from workbench.store.files import Json
from workbench.units import counted


def choose(counts: Counts, options: Json, label: str) -> None:
    """Keep the features of the wanted modalities, one modality after another. Their `kinds` become entity types.

    options: "modalities" is the user's argument. New cells for a model also have its "features", by modality.
    """
    of_model = options.get("features", {})
    types = _types_of(counts, options)
    present = [modality for modality in FEATURE_TYPES if modality in types]
    wanted = _wanted(present, options, label)
    if not options.get("modalities") and not of_model:
        counts.unread += [modality for modality in present if modality not in wanted]
    is_kept = np.isin(types, wanted)
    if not is_kept.all():
        dropped = pd.Series(counts.kinds or types)[~is_kept].value_counts(sort=False)
        sizes = ", ".join(f"{size:,} of {kind!r}" for kind, size in dropped.items())
        counts.notes.append(f"Dropped the features of other types: {sizes}.")
    counts.kinds = types.tolist()
    columns = np.concatenate([np.flatnonzero(types == modality) for modality in wanted])
    if not np.array_equal(columns, np.arange(len(types))):
        counts.keep_genes(columns)
    if list(of_model) == [GENE]:  # a model of genes alone may have been given peaks or proteins as genes
        counts.kinds = [GENE] * len(counts.genes)


def _types_of(counts: Counts, options: Json) -> np.ndarray:
    """Return each feature's modality, or "" for one such as a sample tag. Features without types are genes, unless
    a model or the user knows better."""
    known = {kind: modality_of(kind) or "" for kind in set(counts.kinds or ())}
    if counts.kinds and any(known.values()):
        return np.array([known[kind] for kind in counts.kinds], object)
    types = np.full(len(counts.genes), GENE, object)
    wanted = options.get("modalities")
    if isinstance(wanted, list) and len(wanted) == 1 and cell_likeness(counts.genes) >= 0:
        types[:] = wanted[0]
    elif of_model := options.get("features"):
        types[:] = likeliest_modality(counts.genes, of_model)
    return types


def _wanted(present: list[str], options: Json, label: str) -> list[str]:
    """Return the modalities to read: those asked for, or else those that the model has, or else the first."""
    asked, of_model = options.get("modalities"), list(options.get("features", ()))
    present = present or [GENE]
    if isinstance(asked, list):
        if lacking := [modality for modality in asked if modality not in present]:
            raise InputError(
                f"{label} has no features of the type {FEATURE_TYPES[lacking[0]]!r}. Pass modalities="
                f"{literal([FEATURE_TYPES[modality] for modality in present])}. If it has others, give their types in "
                'an AnnData, as var["feature_types"].'
            )
        return asked
    if of_model in ([], [GENE]):
        return present if asked and not of_model else present[:1]
    if not set(of_model) & set(present):
        raise InputError(f"{label} has {present[0]}s, and the model has none. Give the new cells' {of_model[0]}s.")
    return [modality for modality in present if modality in of_model]


def modalities_in(counts: Counts) -> set[str]:
    return {modality_of(kind) or "" for kind in set(counts.kinds)} - {""} if counts.kinds else {GENE}


def type_by_key(counts: Counts, key: str) -> bool:
    """Give the features the modality that their key names, such as "adt". Return whether they then have types."""
    named = {modality_of(word) for word in [key, *words_of(key).split()]} - {None}
    # muon and scanpy call all features of a file without types "Gene Expression".
    if len(named) == 1 and (not counts.kinds or modalities_in(counts) == {GENE}):
        (modality,) = named
        kinds = counts.kinds or [GENE] * len(counts.genes)
        counts.kinds = [FEATURE_TYPES[str(modality)] if modality_of(kind) else kind for kind in kinds]
    return bool(counts.kinds)


def are_same_cells(sources: dict[str, Counts], options: Json) -> bool:
    """Return whether the sources are modalities of the same cells, and not batches. Raise if that is in doubt."""
    narrow_key, narrow = min(sources.items(), key=lambda item: len(item[1].genes))
    twins = {key: other for key, other in sources.items() if _is_twin(narrow_key, narrow, key, other)}
    if not twins:
        return False
    for key, counts in sources.items():
        type_by_key(counts, key)
    held = [modalities_in(counts) for counts in sources.values()]
    twin_key, twin = next(iter(twins.items()))
    problem = f"The sources {twin_key!r} and {narrow_key!r} have the same cells, with other features."
    if all(first.isdisjoint(second) for first, second in combinations(held, 2)):
        if not options.get("modalities") and "features" not in options:
            raise Question(problem, [Offer("they are modalities of those cells", {"modalities": ALL})])
        return True
    could_be_joined = len(set(narrow.genes) & set(twin.genes)) >= MIN_IN_COMMON * len(narrow.genes)
    are_both_genes = modalities_in(narrow) == modalities_in(twin) == {GENE}
    if could_be_joined and are_both_genes and options.get("modalities") != [GENE]:
        as_batches = 'If they are batches of different cells, pass modalities=["Gene Expression"].'
        raise InputError(f"{problem} {AS_MODALITIES} {as_batches}")
    return False


def _is_twin(key: str, counts: Counts, other_key: str, other: Counts) -> bool:
    """Return whether two sources have mostly the same cells, and mostly different features or keys that say so."""
    fewest = min(len(counts.cells), len(other.cells))
    if other is counts or fewest < 2 or len(set(counts.cells) & set(other.cells)) <= fewest / 2:
        return False
    keys_differ = len({modality_of(key), modality_of(other_key)} - {None}) == 2
    return keys_differ or len(set(counts.genes) & set(other.genes)) < FEW_IN_COMMON * len(other.genes)


def side_by_side(sources: dict[str, Counts], options: Json, label: str) -> Counts:
    """Join the sources that hold a wanted modality, over the cells that all of those have, in the first one's order."""
    held = {key: modalities_in(counts) for key, counts in sources.items()}
    present = [modality for modality in FEATURE_TYPES if any(modality in own for own in held.values())]
    wanted = _wanted(present, options, label)
    used = {key: sources[key] for modality in wanted for key in sources if modality in held[key]} or sources
    for first, second in combinations(used, 2):
        if both := held[first] & held[second]:
            raise InputError(f"In {label}, both {first!r} and {second!r} hold {both.pop()}s. Leave one of them out.")

    parts = list(used.values())
    lengths = {key: len(counts.cells) for key, counts in used.items()}
    _keep_shared_cells(used, label)
    joined = Counts(sparse.hstack([part.matrix for part in parts], "csr"), parts[0].cells, [], "", kinds=[])
    joined.elsewhere = parts[0].elsewhere
    for key, part in used.items():
        joined.genes += part.genes
        joined.kinds = [*(joined.kinds or ()), *(part.kinds or [FEATURE_TYPES[GENE]] * len(part.genes))]
        joined.doubts |= part.doubts
        joined.warnings += part.warnings
        for name, column in part.obs.items():
            title = f"{key}:{name}" if name in joined.obs and not joined.obs[name].equals(column) else name
            joined.obs[title] = column
            if name in part.column_types:
                joined.column_types[title] = part.column_types[name]
    if max(lengths.values()) > len(joined.cells):
        sizes = ", ".join(f"{key!r} has {length:,}" for key, length in lengths.items())
        joined.warnings.append(f"Only the {counted(len(joined.cells), 'cell')} of all modalities are used: {sizes}.")
    if not options.get("modalities") and "features" not in options:
        joined.unread = [modality for modality in present if not any(modality in held[key] for key in used)]
    return joined


def _keep_shared_cells(sources: dict[str, Counts], label: str) -> None:
    (first_key, first), *others = sources.items()
    if all(other.cells == first.cells for _, other in others):
        return
    shared = pd.Index(first.cells)
    for key, counts in sources.items():
        names = pd.Index(counts.cells)
        if not names.is_unique:
            raise InputError(
                f"In {label}, {key!r} repeats the barcode {names[names.duplicated()][0]!r}, so its cells cannot be "
                "matched with those of the other modalities. Give each cell a name of its own, the same in all."
            )
        shared = shared[shared.isin(names)]
        if shared.empty:
            raise InputError(
                f"In {label}, no cell is in all modalities: {key!r} has {listing(counts.cells[:2])}, and {first_key!r} "
                f"has {listing(first.cells[:2])}. Name the same cells alike, or pick one modality with modalities=."
            )
    for counts in sources.values():
        counts.keep_cells(pd.Index(counts.cells).get_indexer(shared))
