"""How well cell vectors tell cell types apart."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import workbench as wb


def neighbour_accuracy(model: wb.Model, labels: Path) -> dict[str, float]:
    """Of 15 cosine neighbours in 5 folds: in all labelled cells, the half that chose the defaults, and the other."""
    types, vectors = pd.read_csv(labels, sep="\t", index_col=0).iloc[:, 0].dropna(), model.vectors(type="cell")
    classifier, folds = KNeighborsClassifier(15, metric="cosine"), StratifiedKFold(5, shuffle=True, random_state=0)
    parts = {"all": types, "tuning half": types.iloc[::2], "other half": types.iloc[1::2]}
    return {
        name: float(
            (cross_val_predict(classifier, vectors.loc[part.index], part.to_numpy(object), cv=folds) == part).mean()
        )
        for name, part in parts.items()
    }
