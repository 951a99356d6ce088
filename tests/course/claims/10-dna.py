claim("beats it by far for every protein", (scores["auc"] > scores["gc_auc"] + 0.15).all(), scores)
words = motifs["consensus"][motifs["target"] == "USF1"]
nearly = "|".join("CACGTG"[:place] + "." + "CACGTG"[place + 1 :] for place in range(6))
claim("has found that word, to within a base", words.str.contains(nearly).any(), motifs)
worst = int(model.mutagenesis(example, "USF1")[list("ACGT")].min(axis=1).argmin())
claim("change that lowers it most lies in that word", 0 <= worst - example.index("CACGTG") < 6, worst, example)
claim("It falls by more than a quarter", after["USF1"] < 0.75 * before["USF1"], before["USF1"], after["USF1"])
claim("The prediction rises more than fivefold", high > 5 * low, low, high)
claim("the two rows are equal", strands.diff().abs().max().max() < 1e-4, strands)
