from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

claim("are all 3s too", set(digit[[3, *whole.neighbors("3", k=7)["name"].astype(int)]]) == {3})
(on_map := whole.map(color="digit")).figure()
shown = on_map._plot.shown
claim("The digits form islands", cross_val_score(KNeighborsClassifier(), shown.places, shown.points["digit"]).mean() > 0.9)
claim("most of each cluster is one digit", (table.max(axis=1) > table.sum(axis=1) / 2).all(), table)
overlap = comparison.table["overlap"].mean()
claim("loses about half of them", 0.4 < overlap < 0.6, overlap)
claim("All the neighbours stay", turned.table["overlap"].mean() > 0.99)
claim("about nine in ten", 0.85 < packed.table["overlap"].mean() < 0.95, packed.table["overlap"].mean())
claim("8 and 9 are confused most", mistakes.index[0] == (8, 9), mistakes)
