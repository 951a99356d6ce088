"""ROC and precision-recall curves, for any number of targets."""

from functools import partial

import ipywidgets as w
import numpy as np
import pandas as pd

from workbench.errors import InputError
from workbench_widgets.core.adjustable import AdjustablePicture
from workbench_widgets.core.colors import CATEGORIES, OTHER
from workbench_widgets.core.figures import add_legend
from workbench_widgets.core.table_figures import short_label

CURVES = {"roc": ("false positive rate", "true positive rate"), "precision": ("recall", "precision")}
UNASKED, LONGEST_NAME = 5, 24


def curves(points: pd.DataFrame, aucs: pd.DataFrame, chosen: list[str] | None) -> AdjustablePicture:
    """`aucs` is what `baselines` gives. Targets of one class have no curve."""
    for name in (name for name in chosen or () if np.isnan(aucs["auc"][name])):
        raise InputError(f"The target {name!r} has one class only in this split, so it has no curve. Leave it out.")
    ranked = aucs.dropna(subset="auc").sort_values("auc", ascending=False)
    if chosen is None:
        spread = np.linspace(0, len(ranked) - 1, UNASKED).round().astype(int)
        chosen = list(aucs.dropna(subset="auc").index if len(ranked) <= len(CATEGORIES) else ranked.index[spread])
    figure = _figure(points, ranked, chosen)
    if len(ranked) > len(CATEGORIES):
        options = [(f"{auc:.3f}  {name}", name) for name, auc in ranked["auc"].items()]
        look = {"description": "Targets, by AUC", "tooltip": "Hold Ctrl or Cmd to choose several", "rows": 6}
        figure.control = partial(w.SelectMultiple, options=options, value=chosen, layout={"width": "420px"}, **look)
        figure.redraw = lambda names: _figure(points, ranked, list(names))
    return figure


def _figure(points: pd.DataFrame, aucs: pd.DataFrame, chosen: list[str]) -> AdjustablePicture:
    if len(chosen) > len(CATEGORIES):
        raise InputError(f"{len(chosen)} targets are more than there are colours. Choose up to {len(CATEGORIES)}.")
    figure, colors = AdjustablePicture(10, 3.8), dict(zip(chosen, CATEGORIES, strict=False))
    figure.set_label("ROC and precision-recall curves")
    marks, other = {}, None
    for index, (curve, (across, up)) in enumerate(CURVES.items(), 1):
        axes = figure.add_subplot(1, 2, index, xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1.02))
        for line in points[points["curve"] == curve].itertuples() if len(aucs) else ():
            if line.target in colors:
                (marks[line.target],) = axes.plot(line.x, line.y, color=colors[line.target])
            else:
                (other,) = axes.plot(line.x, line.y, color=OTHER, alpha=0.3, linewidth=0.6, zorder=1)
        axes.spines[["top", "right"]].set_visible(False)
    entries = [(marks[name], _label(name, aucs.loc[name])) for name in chosen]
    if other:
        entries.append((other, _label(f"{len(aucs) - len(chosen)} more, on average", aucs.drop(index=chosen).mean())))
    if entries:
        lines, labels = zip(*entries, strict=True)
        add_legend(figure, lines, list(labels), loc="outside right center", title="AUC (that of GC content)")
    return figure


def _label(name: str, own: pd.Series) -> str:
    return f"{short_label(name, LONGEST_NAME)}: {own['auc']:.3f} ({own['gc_auc']:.2f})"
