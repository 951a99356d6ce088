kinds = [{"CD3D", "IL7R", "LDHB"}, {"CD79A", "MS4A1"}, {"NKG7", "GNLY"}, {"LYZ", "S100A8", "S100A9", "CST3"}]
lists = [set(rows["gene"]) for _, rows in markers.groupby("group", observed=True)]
matches = sorted([number for number, kind in enumerate(kinds) if kind & genes] for genes in lists)
claim("each has the markers of one of these kinds", matches == [[0], [1], [2], [3]], lists)
claim("Among the nearest to MS4A1 is CD79A", "CD79A" in set(model.neighbors("MS4A1", k=5, type="gene")["name"]))
claim("That of MS4A1 is steep", specificity["gini"]["MS4A1"] > 0.35, specificity)
claim("That of the gene with the most cells is flat", specificity["gini"][everywhere] < 0.12, specificity)
claim("GNLY is nearer", gnly > lyz)
claim("each row has one number above zero", ((finer > 0).sum(axis=1) == 1).all(), finer)
claim("is no marker of any cluster", everywhere not in set(markers["gene"]))
claim("This gene is in nearly every cell", (cells.edges()["tail"] == everywhere).sum() > 0.98 * 2700)
