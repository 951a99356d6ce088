claim("the cells part by batch, and the model says so", "batch=" in naive.advice)
claim("The largest clusters are all above 0.5", (mixing["mixing"] > 0.5).all(), mixing)
claim("the two batches share the same islands", (mixing["share"] < 0.97).all(), mixing)
is_b = labels == "CD19+ B"
shares = has_marker[is_b].mean(), has_marker[~is_b].mean()
claim("Over 80% of the cells that we call B cells do, and under 10%", shares[0] > 0.8 and shares[1] < 0.1, shares)
claim("Those of the small batch changed more", kept["68k"] < kept["3k"], kept)
claim("Those two types come out on top", set(with_cst3.index[-2:]) == {"CD14+ Monocyte", "Dendritic"}, with_cst3)
claim("their voters are much farther away than usual", far > 1.5 * usual, far, usual)
