claim("does so the first time only", crash.result() == "it worked")
claim("The supervisor stops a job at its cap", hog.result() == 50_000_000 and "memory" in remedy)
fits = capped.settings["partitions"] > 1 and capped.peak_memory < 480 * 2**20
claim("takes several partitions, and stays under it", fits, capped.settings, capped.peak_memory)
claim("The run finishes all the same", done == 8)
claim("with the memory that it needs", "MB" in str(refusal), refusal)
claim("the history has each epoch once", killed and list(orphan.history["epoch"]) == list(range(1, 39)))
claim("its remedy changes `memory`, to None", remedy == {"memory": None}, remedy)
