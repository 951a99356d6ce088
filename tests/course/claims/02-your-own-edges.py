claim("The title, the header and the semicolons are found", graph.num_edges == {"train": novel.number_of_edges()})
students = {"Courfeyrac", "Bossuet", "Combeferre", "Joly", "Feuilly", "Bahorel", "Prouvaire", "Grantaire", "Marius"}
near = set(model.neighbors("Enjolras", k=4)["name"])
claim("his nearest are all students too", near <= students, near)
within = sum(groups[one] == groups[other] for one, other in novel.edges) / novel.number_of_edges()
claim("Most edges stay within a group", within > 0.6, within)
circles = (
    ["Enjolras", "Courfeyrac", "Combeferre"],
    ["Myriel", "MlleBaptistine", "MmeMagloire"],
    ["Fantine", "Dahlia", "Zephine", "Favourite"],
)
found = [set(groups[circle]) for circle in circles]
claim("each fall into a different one", sum(map(len, found)) == len(set.union(*found)) == 3, found)
claim("He is in the bishop's group", groups["Napoleon"] == groups["Myriel"])
claim("71 are left", (without.num_entities, graph.num_entities) == (71, 77), without.num_entities)
claim("whom he never meets, but who meet Myriel", sum(novel.has_edge(name, "Myriel") for name in strangers) > 1)
