"""Where the standard sets are published. An address on GitHub names a commit, so its file has a fixed hash."""

from urllib.parse import quote

from workbench.datasets.fetching import Published

CONVE = "https://github.com/TimDettmers/ConvE/raw/f3c0eb286025410fa5b4c04696c918264163d0ca"
DEEPGNN = "https://github.com/microsoft/DeepGNN/raw/4414cef41c0f43535704ba5ab66016cf17390147"
DEEPRAM = "https://github.com/MedChaabane/deepRAM/raw/ba0f7b42126057cdc878d9cc79ede26caf396ed4"
LIGHTGCN = "https://github.com/gusye1234/LightGCN-PyTorch/raw/ef7aae37fc51973feabfc7e534720ea51f9eedf6"
SCANPY = "https://github.com/scverse/scanpy/raw/cf8b46dea735c35a629abfaa2e1bab9047281e34"
OGB_ADDRESS = "https://snap.stanford.edu/ogb/data"

ARCHIVES = {
    "fb15k-237": Published(
        f"{CONVE}/FB15k-237.tar.gz",
        "FB15k-237.tar.gz",
        "311df7930f842a02979eaa7a802484a6afe62303c07f915f1e6edbc30cbe05e8",
    ),
    "wn18rr": Published(
        f"{CONVE}/WN18RR.tar.gz", "WN18RR.tar.gz", "1eb9152f804c140d163462c0d49f65e5a0b30ab5fbb375c5e3353c11a6249060"
    ),
    "umls": Published(
        f"{CONVE}/umls.tar.gz", "umls.tar.gz", "26223aa91f0ec8db2324e0f489b9a4425e04d1d0df72ce5cfd62af4b91aee6fd"
    ),
    "cora": Published(
        f"{DEEPGNN}/src/python/deepgnn/graph_engine/data/cora.zip",
        "cora.zip",
        "0a93ac61bd70669754de6935a42e076816c51bf96dfb968506b6e4235ae24198",
    ),
    "pbmc3k": Published(
        "https://cf.10xgenomics.com/samples/cell-exp/1.1.0/pbmc3k/pbmc3k_filtered_gene_bc_matrices.tar.gz",
        "pbmc3k_filtered_gene_bc_matrices.tar.gz",
    ),
}
LASTFM = (
    Published(
        f"{LIGHTGCN}/data/lastfm/data1.txt",
        "lastfm-train.txt",
        "c82af3228cbbda2f55a39244de09ed93292894f1d0d9f1908ebb57e27598fded",
    ),
    Published(
        f"{LIGHTGCN}/data/lastfm/test1.txt",
        "lastfm-test.txt",
        "de4417c0e6123284ce59a0934bcf5288ec1ec8774a18a1eef453c9952dfa48f9",
    ),
)
PBMC_68K = Published(
    f"{SCANPY}/src/scanpy/datasets/10x_pbmc68k_reduced.h5ad",
    "10x_pbmc68k_reduced.h5ad",
    "e71d41e737c941559b7c57c9243bdb3d2c889c2adfdf00e3422ac6b46783676f",
)

# For each transcription factor: the antibody and laboratory in its file's name, and that file's SHA-256.
_FACTORS = {
    "SRF": ("SRF_HudsonAlpha", "33e46d27403bfd97ea2c045066481277f65d5652b957207ad4ed7afacfac786c"),
    "TCF12": ("TCF12_HudsonAlpha", "60741d3d66e7c6e738e249c2e3bf862b0e5e464b0342f81202e5ac8f2a4a24eb"),
    "TEAD4": ("TEAD4_(SC-101184)_HudsonAlpha", "6f41f518a75470f44fd35050a3756982e2e05912f5dfc4197c0e84fc21b1b9b5"),
    "USF1": ("USF-1_HudsonAlpha", "a7c7b1176abf274ce7b962acd1e8c549e40979b236d3a67a2100a4d6a7c069a4"),
    "YY1": ("YY1_(SC-281)_HudsonAlpha", "03c8e2963a2e260790226c6662abf7c6760ae8ce16f7d217581b27b3efd6e144"),
    "ZNF143": ("Znf143_(16618-1-AP)_Stanford", "171ea7c49393d39ef19e8a79645af22615a166183a7b5d89b9b6dc409c861a71"),
}
ENCODE = {
    factor: Published(
        f"{DEEPRAM}/datasets/ChIP-seq/{quote(f'{factor}_H1-hESC_{assay}_AC.seq.gz')}", f"encode-{factor}.seq.gz", sha256
    )
    for factor, (assay, sha256) in _FACTORS.items()
}

# Each set's file, and its number of nodes.
OGB = {
    "ogbn-arxiv": ("nodeproppred/arxiv.zip", 169_343),
    "ogbn-mag": ("nodeproppred/mag.zip", 1_939_743),
    "ogbn-products": ("nodeproppred/products.zip", 2_449_029),
    "ogbn-proteins": ("nodeproppred/proteins.zip", 132_534),
    "ogbl-biokg": ("linkproppred/biokg.zip", 93_773),
    "ogbl-citation2": ("linkproppred/citation-v2.zip", 2_927_963),
    "ogbl-collab": ("linkproppred/collab.zip", 235_868),
    "ogbl-ddi": ("linkproppred/ddi.zip", 4267),
    "ogbl-ppa": ("linkproppred/ppassoc.zip", 576_289),
    "ogbl-wikikg2": ("linkproppred/wikikg-v2.zip", 2_500_604),
}
