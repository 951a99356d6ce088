from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

claim("The curves are read from what the loop prints", wb.attach("plain").history["val_accuracy"].count() == 8)
claim("over 90% of the unseen digits", accuracy > 0.9, accuracy)
(on_map := wb.widgets.EmbeddingMap(run)).figure()
placed = cross_val_score(KNeighborsClassifier(), on_map._plot.shown.places, on_map._plot.shown.points["label"]).mean()
claim("digits of one kind lie together", placed > 0.85, placed)
claim("No finished epoch is repeated", list(broken.history["epoch"]) == list(range(1, 21)))
narrow, wide = (one.history["valid_accuracy"].iloc[-1] for one in (thin, run))
claim("Far above the 10% of guessing, and far below the wide network", 0.3 < narrow < wide - 0.2, narrow, wide)
claim("The wider one wins", sweep.leaderboard["width"].iloc[0] == 64)
steps = run.history[["loss", "valid_accuracy"]].diff().abs().tail(10).mean()
claim("The curve of the loss jumps about", steps["loss"] > 3 * steps["valid_accuracy"], steps)
claim("just 3 digits", len(data[0]) % 64 == 3)
