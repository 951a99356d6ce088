claim("The smallest rate comes last", board["lr"].iloc[-1] == 0.003, board)
claim(
    "less than three quarters of the winner's MRR",
    board["valid_mrr"].iloc[-1] < 0.75 * board["valid_mrr"].iloc[0],
    board,
)
claim("The two best rates are a factor of ten apart", set(board["lr"].iloc[:2]) == {0.3, 3}, board)
claim("It beats ranking by popularity", scores["mrr"].iloc[0] > scores["baseline_mrr"].iloc[0] + 0.1, scores)
claim("`on=None` carries it on here", (spread.status, len(spread.history)) == ("finished", 11))
claim("They differ by less than 0.03", noise.max() - noise.min() < 0.03, noise)
claim("It was still rising when it ended", slow.history["valid_mrr"].diff().tail(5).sum() > 0.003, slow.history)
