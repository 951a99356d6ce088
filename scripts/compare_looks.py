"""Draw our maps beside DataMapPlot's of the same layouts, in a light and a dark theme.

    python scripts/compare_looks.py FOLDER [wordnet banking77 mnist pbmc3k]

It needs `pip install datamapplot`, and the benchmarks' data. DataMapPlot gets the column that colours our map, and its
own defaults. Models, layouts and its pictures are kept in FOLDER, so that a second look takes seconds.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

import workbench as wb
from workbench.cli.commands import DEMO_SPEC
from workbench_widgets.map.titling import drawn_rows

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
from measuring import DATA

STYLES = {"light": "default", "dark": "dark_background"}
DPI = 100


def trained(name: str, data: wb.Graph, spec: wb.Embedding) -> wb.Model:
    try:
        return wb.attach(name).result()
    except wb.WorkbenchError:
        return wb.train(data, spec, name=name).result()


def wordnet(_: Path) -> tuple[wb.Model, str]:
    return trained("wordnet", wb.datasets.wordnet(), DEMO_SPEC), "category"


def banking77(folder: Path) -> tuple[wb.Model, str]:
    table, file = pd.read_csv(DATA / "banking77" / "train.csv.gz"), folder / "banking77.npy"
    if not file.exists():
        from sentences import encode

        np.save(file, encode(table["text"].tolist()))
    return wb.read_vectors(file, metadata=table), "category"


def mnist(_: Path) -> tuple[wb.Model, str]:
    with np.load(DATA / "mnist-test" / "mnist.npz") as file:
        pixels, digits = file["images"].reshape(-1, 28 * 28), file["labels"]
    return wb.read_vectors(pixels.astype(np.float32), metadata=pd.DataFrame({"digit": digits})), "digit"


def pbmc3k(_: Path) -> tuple[wb.Model, str]:
    return trained("pbmc3k", wb.read_cells(DATA / "pbmc3k" / "pbmc3k_raw.h5ad"), wb.Embedding(seed=0)), "cell_type"


def draw_theirs(places: np.ndarray, labels: pd.Series, theme: str, file: Path) -> None:
    import datamapplot

    texts = labels.astype("string").fillna("Unlabelled").str.replace("_", " ").to_numpy(str)
    local_font = {"font_family": "DejaVu Sans", "use_system_fonts": True}  # or it would download one
    # Our layouts have a spread of 1, and its glow is made for that of UMAP's own.
    figure, _ = datamapplot.create_plot(4 * places, texts, darkmode=theme == "dark", figsize=(10.5, 7), **local_font)
    figure.savefig(file, dpi=DPI)
    plt.close(figure)


def compare(name: str, folder: Path) -> None:
    model, column = SETS[name](folder)
    view = model.map(color=column)
    shown = view._final()
    rows = drawn_rows(shown)
    for theme, style in STYLES.items():
        ours, theirs = (folder / "parts" / f"{name}-{theme}-{side}.png" for side in ("ours", "theirs"))
        with plt.style.context(style):
            view.figure().savefig(ours, dpi=DPI)
        if not theirs.exists():
            draw_theirs(shown.places[rows], shown.points[column].iloc[rows], theme, theirs)
        halves = [np.asarray(Image.open(file).convert("RGB")) for file in (ours, theirs)]
        Image.fromarray(np.hstack(halves)).save(folder / f"{name}-{theme}.png")
    view.to_html(folder / "parts" / f"{name}.html")
    view.close()


SETS = {function.__name__: function for function in (wordnet, banking77, mnist, pbmc3k)}

if __name__ == "__main__":
    output = Path(sys.argv[1]).resolve()
    (output / "parts").mkdir(parents=True, exist_ok=True)
    os.environ["WORKBENCH_HOME"] = str(output / "workbench-runs")
    for chosen in sys.argv[2:] or SETS:
        compare(chosen, output)
