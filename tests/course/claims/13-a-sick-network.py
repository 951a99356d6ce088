losses = healthy.history["loss"]
claim("its loss begins near ln 10 = 2.3", abs(losses.iloc[0] - 2.3) < 0.1, losses.iloc[0])
claim("For this run that list is empty", not healthy.findings, healthy.findings)
losses = first.history["loss"]
claim("This loss is far above 2.3", losses.iloc[1:4].min() > 10, losses.iloc[:4])
claim("they have grown a hundredfold", largest > 100 * 0.125, largest)
claim("marks the change on the curves", len(first.progress.marks) == 1)
claim(
    "The loss comes down, and the finding goes away",
    losses.iloc[-5:].mean() < losses.max() / 10 and not first.findings,
    losses.iloc[-5:],
)
claim("Its loss falls at first", second.history["loss"].iloc[:5].min() < 1.8, second.history["loss"].iloc[:5])
claim("The pile is many times larger", piled_up > 3 * fresh, piled_up, fresh)
claim("Then it swings", second.history["loss"].iloc[:30].diff().max() > 0.15)
claim("switch the missing call on", not second.findings, second.findings)
claim("its loss stays at 2.3", (third.history["loss"].iloc[1:4] - 2.3).abs().max() < 0.1)
claim("shrinks with every layer on its way back", gradients.is_monotonic_increasing, gradients)
claim("put in ReLUs", third.history["accuracy"].max() > 0.9 and not third.findings, third.findings)
claim("the finding is `not_learning`", [finding.kind for finding in slow.findings] == ["not_learning"], slow.findings)
claim("it gets most digits right", deep.history["accuracy"].max() > 0.6, deep.history["accuracy"].max())
cured, not_cured = (run.history["accuracy"].iloc[-1] for run in (first, again))
claim("the accuracy stays far below", not_cured < cured - 0.2, not_cured, cured)
claim("nearly all hidden values are stuck", saturated > 0.9, saturated)
