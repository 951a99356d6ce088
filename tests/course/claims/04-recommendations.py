share = listeners.head(4489 // 10).sum() / listeners.sum()
claim("A tenth of the artists have over 40%", share > 0.4, share)
recall, item_knn, baseline = scores["recall@20"]
claim("over five times as many as popularity", recall > 5 * baseline, scores)
claim("only a little more than item-kNN", item_knn < recall < 1.25 * item_knn, scores)
claim("The more listeners, the likelier", by_fame.is_monotonic_increasing, by_fame)
claim("marks the hidden ones that it found", suggested["known"].any(), suggested)
claim("whom another user plays", len(paths) == 3 and (paths["path"].str.count("[→←]") == 3).all(), paths)
claim("moves nobody else", with_newcomer.vectors().loc[model.vectors().index].equals(model.vectors()))
claim("leave out those five", not welcome["name"].isin(played.head(5)).any(), welcome)
claim(
    "some are artists that the first user plays or was offered",
    welcome["name"].isin([*played, *suggested["name"]]).any(),
    welcome,
)
claim("Over a thousand different artists", everyone["name"].nunique() > 1000, everyone["name"].nunique())
claim("The ratio shrinks", longer["recall@100"] / longer["baseline_recall@100"] < recall / baseline)
claim("no suggestion is ever one of the user's hidden artists", len(theirs) and not fresh["name"].isin(theirs).any())
