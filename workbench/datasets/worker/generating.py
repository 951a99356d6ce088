"""Generate synthetic cells and DNA sequences, for when the real data sets cannot be downloaded."""

import numpy as np
import pandas as pd

from workbench.datasets import calls
from workbench.jobs.calls import Output

# The marker genes of each cell type.
MARKERS = {
    "T": ["CD3D", "CD3E", "IL7R", "LDHB"],
    "CD19+ B": ["CD79A", "MS4A1", "CD79B", "CD74"],
    "CD56+ NK": ["GNLY", "NKG7", "GZMB", "PRF1"],
    "CD14+ Monocyte": ["LYZ", "S100A8", "CST3", "FTL"],
}
# The binding motif of each transcription factor.
MOTIFS = {
    "SRF": "CCATATATGG",
    "TCF12": "AACAGCTGC",
    "TEAD4": "ACATTCCAG",
    "USF1": "GTCACGTGAC",
    "YY1": "CAAGATGGCG",
    "ZNF143": "ACTACAATTCC",
}
CELLS, GENES, RAISED = 600, 300, 20  # RAISED is the number of genes that each cell type overexpresses
WINDOWS, BASES = 3000, 101  # the number of sequences, and the length of each


@calls.generate_blood.implementation
def generate_blood(batches: list[str], output: Output) -> None:
    """Write Poisson counts, in which each cell type overexpresses some genes and each batch rescales every gene.

    If there are several batches, only the cells of the last are labelled with their type.
    """
    import anndata

    rng, genes = np.random.default_rng(0), [f"GENE{number}" for number in range(GENES)]
    for number, markers in enumerate(MARKERS.values()):
        genes[number * RAISED : number * RAISED + len(markers)] = markers
    types, batch = rng.choice(len(MARKERS), CELLS, p=[0.45, 0.2, 0.1, 0.25]), rng.integers(len(batches), size=CELLS)
    rates = np.where(np.arange(GENES) < RAISED * len(MARKERS), 0.1, rng.gamma(1, 0.6, GENES))
    rates = rates * np.where(np.arange(GENES) // RAISED == types[:, None], 30, 1)
    counts = rng.poisson(rates * rng.lognormal(0, 0.8, (len(batches), GENES))[batch]).astype(np.float32)
    obs = pd.DataFrame(index=[f"cell{number}" for number in range(CELLS)])
    if len(batches) > 1:
        obs["cell_type"] = np.where(batch == len(batches) - 1, np.array(list(MARKERS))[types], "unknown")
        obs["batch"] = np.array(batches)[batch]
    anndata.AnnData(counts, obs, pd.DataFrame(index=genes)).write_h5ad(output.staged)
    output.publish()


@calls.generate_peaks.implementation
def generate_peaks(output: Output) -> None:
    """Write a table of random sequences, each with one factor's motif near its middle, on either strand."""
    rng, rows = np.random.default_rng(0), []
    for number, factor in enumerate(rng.choice(list(MOTIFS), WINDOWS)):
        bases, start = rng.choice(list("ACGT"), BASES), rng.integers(30, 60)
        bases[start : start + len(MOTIFS[factor])] = list(MOTIFS[factor])
        text = "".join(bases) if number % 2 else "".join(bases[::-1]).translate(str.maketrans("ACGT", "TGCA"))
        rows.append({"name": f"window {number}", "sequence": text, **{f: int(f == factor) for f in MOTIFS}})
    pd.DataFrame(rows).to_csv(output.staged, sep="\t", index=False)
    output.publish()
