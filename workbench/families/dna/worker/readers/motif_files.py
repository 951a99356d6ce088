"""Read a database of DNA motifs as probabilities."""

import numpy as np

from workbench.errors import InputError
from workbench.io.source import Source
from workbench.io.worker.motif_formats import read_matrices
from workbench.units import counted


def read_motifs(source: Source) -> tuple[list[str], list[np.ndarray], list[str]]:
    """Return the motifs' names, their [4, width] probabilities of A, C, G and T, and any warnings."""
    label = source["label"]
    names, matrices, empty = [], [], []
    for name, values in read_matrices(source):
        if values is None:
            empty.append(name)
            continue
        if (values < 0).any() or not np.isfinite(values).all():
            raise InputError(f"{label}: {name!r} has values out of range. Give counts or probabilities, not log-odds.")
        values[:, values.sum(axis=0) == 0] = 0.25
        totals = values.sum(axis=0)
        names.append(name)
        matrices.append(values if np.allclose(totals, 1, atol=0.05) else values / totals)
    if not names:
        raise InputError(
            f"{label} has no matrix of a motif's counts or probabilities. Give one in MEME's text format, such as "
            "meme.txt, or a file of JASPAR, HOCOMOCO, HOMER, CIS-BP or TRANSFAC."
        )
    left_out = f"Left out {counted(len(empty), 'motif')} of {label} with no matrix"
    return names, matrices, [f"{left_out}, such as {empty[0]!r}."] if empty else []
