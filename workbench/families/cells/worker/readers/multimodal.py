"""MuData, in a file or as an object: an AnnData for each modality, and a table of the cells of all."""

import warnings
from pathlib import Path

import anndata
import pandas as pd
import pyarrow as pa

from workbench.errors import InputError
from workbench.families.cells.inputs import MODALITY_ROLE, layers_by_modality
from workbench.families.cells.modalities import modality_of
from workbench.families.cells.worker.counts import Counts, listing
from workbench.families.cells.worker.readers import features, hdf5, modalities
from workbench.io.column_types import types_of_frame
from workbench.io.source import Source
from workbench.io.worker.hdf5 import open_hdf5
from workbench.io.worker.labels import as_labels, frame_as_text
from workbench.store.files import Json


def read_h5mu(source: Source, options: Json, scratch: Path) -> Counts | None:
    """Read an HDF5 file if it is MuData."""
    path, label = Path(source["path"]), source["label"]
    with (
        open_hdf5(source, scratch) as file,
        warnings.catch_warnings(action="ignore"),
    ):  # anndata's, about repeated names
        if "mod" not in file or "obs" not in file:
            return None
        groups = dict(file["mod"])
        names = {key: [*group.get("layers", ()), *{"raw"} & set(group)] for key, group in groups.items()}
        layers = layers_by_modality(label, options["layer"], names)
        parts = {key: hdf5.read_h5ad(group, path, f"{key!r} of {label}", layers[key]) for key, group in groups.items()}
        obs = anndata.io.read_elem(file["obs"])
    return _join(parts, frame_as_text(obs), types_of_frame(obs), options, label)


def read_staged_mudata(files: dict[str, Source], options: Json, scratch: Path) -> Counts:
    """Read the parts of a MuData object, as `inputs` wrote them."""
    parts = {}
    for number, added in enumerate(options["parts"]):
        prefix = MODALITY_ROLE.format(number)
        its_files = {role.removeprefix(prefix): file for role, file in files.items() if role.startswith(prefix)}
        parts[added["key"]] = hdf5.read_staged_anndata(its_files, added, scratch)
    obs = files["matrix"]
    return _join(parts, hdf5.staged_columns(obs, scratch), dict(obs["column_types"]), options, obs["label"])


def _join(parts: dict[str, Counts], obs: hdf5.Columns, column_types: Json, options: Json, label: str) -> Counts:
    """Join the modalities, and add the columns that the MuData has for all cells."""
    for counts in parts.values():
        features.mark_other_features(counts)
    typed = {key: counts for key, counts in parts.items() if modalities.type_by_key(counts, key)}
    # Beside "rna", a modality such as "gene_activity" is derived, and no second measurement of the genes.
    named = {modality_of(key) for key in typed}
    typed = {key: one for key, one in typed.items() if modality_of(key) or not modalities.modalities_in(one) & named}
    unknown = [key for key in parts if key not in typed]
    remedy = 'Name a modality "rna", "atac" or "prot", or give its types in var["feature_types"].'
    if not typed:
        raise InputError(f"Cannot tell whether {listing(unknown)} of {label} hold genes, peaks or proteins. {remedy}")
    joined = modalities.side_by_side(typed, options, label)
    joined.form = f"MuData, layer {options['layer']!r}" if options["layer"] else "MuData"
    if unknown and not isinstance(options.get("modalities"), list):
        joined.warnings.append(
            f"Left out {listing(unknown)}, since only one modality each of genes, peaks and proteins is read. {remedy}"
        )

    names = pd.Index(obs.pop("").to_pylist())
    if names.is_unique or names.tolist() == joined.cells:
        rows = names.get_indexer(joined.cells) if names.is_unique else pd.RangeIndex(len(names)).to_numpy()
        joined.obs |= as_labels({name: column.take(pa.array(rows, mask=rows < 0)) for name, column in obs.items()})
        joined.column_types |= column_types
    return joined
