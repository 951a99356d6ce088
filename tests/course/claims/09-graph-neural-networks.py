from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

(on_map := wb.widgets.EmbeddingMap(run)).figure()
placed = cross_val_score(KNeighborsClassifier(15), on_map._plot.shown.places, on_map._plot.shown.points["label"]).mean()
claim("papers of one topic gather", placed > 0.7, placed)
network, regression, _ = scores["accuracy"]
claim("beats it by over 20 points", network > regression + 0.2, scores)
claim("about four in five citations", 0.77 < agreement < 0.83, agreement)
claim("The surer the network is, the more often it is right", by_confidence.is_monotonic_increasing, by_confidence)
claim("It gets most of them wrong", by_company[True] < 0.5, by_company)
one, two = (each.evaluate("valid")["accuracy"] for each in (shallow, model))
claim("It costs a few points", 0.01 < two - one < 0.1, one, two)
claim("still beats the words alone by far", one > model.baselines("valid")["accuracy"].iloc[1] + 0.15)
claim("only the 140 training labels", (papers["split"] == "train").sum() == 140)
