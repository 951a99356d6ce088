share = listeners.head(4489 // 10).sum() / listeners.sum()
claim("A tenth of the artists have over half", share > 0.5, share)
recall, baseline = scores.iloc[0]
claim("over five times as many as popularity", recall > 5 * baseline, scores)
served = by_degree["recall@20"]
claim("far better than those with one or none", served["16-31"] > 2 * served[["0", "1"]].mean(), by_degree)
claim("marks the hidden ones that it found", suggested["known"].any(), suggested)
claim("whom another user plays", len(paths) == 3 and (paths["path"].str.count("[→←]") == 3).all(), paths)
claim("Over a thousand different artists", everyone["name"].nunique() > 1000, everyone["name"].nunique())
claim("The ratio shrinks", longer["recall@100"] / longer["baseline_recall@100"] < recall / baseline)
claim("no suggestion is ever one of the user's hidden artists", len(hidden) and not fresh["name"].isin(hidden).any())
