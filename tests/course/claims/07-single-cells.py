known = [{"CD3D", "IL7R", "LDHB"}, {"CD79A", "MS4A1"}, {"NKG7", "GNLY"}, {"LYZ", "S100A8", "S100A9", "CST3"}]
lists = [set(rows["gene"]) for _, rows in markers.groupby("group", observed=True)]
matches = sorted([number for number, kind in enumerate(known) if kind & genes] for genes in lists)
claim("each has the markers of one of these kinds", matches == [[0], [1], [2], [3]], lists)
shown = model.map(color=kinds)._final()
are_cells = shown.points["type"] == "cell"
apart = kernel_side.share_among_like(shown.places[are_cells], shown.points["kind"][are_cells])
claim("has a region of its own", apart > 0.93, apart)
joint = kernel_side.gathering(model, "type")
claim("cells form the islands and tips", joint > 0.93, joint)
claim("Among the nearest to MS4A1 is CD79A", "CD79A" in set(model.neighbors("MS4A1", k=5, type="gene")["name"]))
claim("That of MS4A1 is steep", specificity["gini"]["MS4A1"] > 0.35, specificity)
claim("That of the gene with the most cells is flat", specificity["gini"][everywhere] < 0.12, specificity)
claim("GNLY is nearer", gnly > lyz)
claim("over nine cells in ten are in the fullest column", finer.max(axis=1).sum() > 0.9 * len(kinds), finer)
claim("is no marker of any cluster", everywhere not in set(markers["gene"]))
claim("This gene is in nearly every cell", (cells.edges()["tail"] == everywhere).sum() > 0.98 * 2700)
claim("are all on chromosome 2", peaks["name"].str.startswith("chr2:").all(), peaks)
