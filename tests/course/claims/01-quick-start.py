from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

on_map = run.result().map(5000)
on_map.figure()
categories = on_map._plot.shown.points["category"]
placed = cross_val_score(KNeighborsClassifier(15), on_map._plot.shown.places, categories).mean()
claim("Nouns of one category gather", placed > 0.8, placed)
kin = graph.edges().query("tail in ['stringed_instrument.n.01', 'guitar.n.01', 'bowed_stringed_instrument.n.01']")
near = model.neighbors("guitar.n.01", k=6)["name"]
claim("those of other stringed instruments", near.isin([*kin["head"], *kin["tail"]]).all(), near)
claim("over five times as well", (scores["mrr"] > 5 * scores["baseline_mrr"]).all(), scores)
claim("It is empty until you do", run.selection.empty)
claim("The wolf is nearer", wolf > cat, wolf, cat)
claim("It falls to less than half", narrow.evaluate("valid")["mrr"] < model.evaluate("valid")["mrr"] / 2)
claim("Tails are easier", scores["mrr"]["tail"] > 1.5 * scores["mrr"]["head"], scores)
claim("a general noun has thousands of heads", edges["tail"].value_counts().max() > 2000)
