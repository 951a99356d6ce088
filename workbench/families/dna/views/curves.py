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

AXIS_LABELS = {"roc": ("false positive rate", "true positive rate"), "precision": ("recall", "precision")}
DEFAULT_HIGHLIGHTS = 5  # targets that get a colour, when there are more targets than colours
MAX_NAME_LENGTH = 24


def curves(points: pd.DataFrame, aucs: pd.DataFrame, chosen: list[str] | None) -> AdjustablePicture:
    """Draw the curves of all targets, with the chosen ones in colour. A target with only one class has no curve.

    `points` has a row for each curve of each target, with the `target`, the `curve` ("roc" or "precision") and the
    arrays `x` and `y`. `aucs` is indexed by target, and has the model's `auc` and the linear model's `linear_auc`.
    """
    for name in chosen or ():
        if np.isnan(aucs["auc"][name]):
            raise InputError(f"The target {name!r} has one class only in this split, so it has no curve. Leave it out.")
    with_curves = aucs.dropna(subset="auc")
    ranked = with_curves.sort_values("auc", ascending=False)
    has_too_few_colors = len(ranked) > len(CATEGORIES)
    if chosen is None:
        if has_too_few_colors:
            from_best_to_worst = np.linspace(0, len(ranked) - 1, DEFAULT_HIGHLIGHTS).round().astype(int)
            chosen = list(ranked.index[from_best_to_worst])
        else:
            chosen = list(with_curves.index)
    figure = _figure(points, ranked, chosen)
    if has_too_few_colors:
        figure.control = partial(
            w.SelectMultiple,
            options=[(f"{auc:.3f}  {name}", name) for name, auc in ranked["auc"].items()],
            value=chosen,
            description="Targets, by AUC",
            tooltip="Hold Ctrl or Cmd to choose several",
            rows=6,
            layout={"width": "420px"},
        )
        figure.redraw = lambda names: _figure(points, ranked, list(names))
    return figure


def _figure(points: pd.DataFrame, aucs: pd.DataFrame, chosen: list[str]) -> AdjustablePicture:
    if len(chosen) > len(CATEGORIES):
        raise InputError(f"{len(chosen)} targets are more than there are colours. Choose up to {len(CATEGORIES)}.")
    figure = AdjustablePicture(10, 3.8)
    figure.set_label("ROC and precision-recall curves")
    colors = dict(zip(chosen, CATEGORIES, strict=False))
    colored_lines = {}
    grey_line = None  # any one of them, for the legend
    for index, (kind, (x_label, y_label)) in enumerate(AXIS_LABELS.items(), 1):
        axes = figure.add_subplot(1, 2, index, xlabel=x_label, ylabel=y_label, xlim=(0, 1), ylim=(0, 1.02))
        axes.spines[["top", "right"]].set_visible(False)
        if not len(aucs):  # no target has a curve
            continue
        for curve in points[points["curve"] == kind].itertuples():
            if curve.target in colors:
                colored_lines[curve.target] = axes.plot(curve.x, curve.y, color=colors[curve.target])[0]
            else:
                grey_line = axes.plot(curve.x, curve.y, color=OTHER, alpha=0.3, linewidth=0.6, zorder=1)[0]

    lines = [colored_lines[name] for name in chosen]
    labels = [_legend_label(name, aucs.loc[name]) for name in chosen]
    if grey_line:
        lines.append(grey_line)
        labels.append(_legend_label(f"{len(aucs) - len(chosen)} more, on average", aucs.drop(index=chosen).mean()))
    if lines:
        add_legend(figure, lines, labels, loc="outside right center", title="AUC (linear model)")
    return figure


def _legend_label(name: str, aucs: pd.Series) -> str:
    return f"{short_label(name, MAX_NAME_LENGTH)}: {aucs['auc']:.3f} ({aucs['linear_auc']:.2f})"
