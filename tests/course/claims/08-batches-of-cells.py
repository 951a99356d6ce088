claim("the cells part by batch, and the model says so", "batch=" in naive.advice)
claim("The largest clusters that have it are all above 0.5", mixing["mixing"].min() > 0.5, mixing)
claim("the two batches share the large islands", mixing["mixing"].count() >= 4, mixing)
is_b = labels == "CD19+ B"
shares = has_marker[is_b].mean(), has_marker[~is_b].mean()
claim("Over 80% of the cells that we call B cells do, and under 10%", shares[0] > 0.8 and shares[1] < 0.1, shares)
before, after = own_share(naive), own_share(model)
claim("Over 70% are", before > 0.7, before)
claim("Integration brings that down, but not to a fifth", 0.25 < after < before - 0.15, after)
called = with_s100a8.loc["Dendritic"]
claim("most of those express S100A8", called["cells"] > 200 and called["share"] > 0.5, with_s100a8)
claim("dendritic is the commonest label in `68k`", known.obs["cell_type"].mode()[0] == "Dendritic")
claim("their voters are much farther away than usual", far > 1.5 * usual, far, usual)
