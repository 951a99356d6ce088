"""Compare a model's link prediction metrics with baselines such as popularity, and say where it is no better.

The tables come from `model.metrics`. They have a row for each side that is predicted: "tail", "head" and "both".
"""

import pandas as pd

from workbench.families.embedding.baselines import MODEL
from workbench.units import counted
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag

K = 10
MAX_NAMED_RELATIONS = 5
MAX_TABLE_ROWS = 100
TOLERANCE = 1e-9  # a smaller lead over the baseline counts as a tie
BASELINE_COLUMNS = {"mrr": "baseline_mrr", f"recall@{K}": f"baseline_recall@{K}"}
METRIC_LABELS = {"mrr": "MRR", f"recall@{K}": f"recall@{K}"}
COLUMNS = ("mrr", "baseline_mrr", f"recall@{K}", f"baseline_recall@{K}", f"hits@{K}", f"ndcg@{K}")


def scorecard(
    overall: pd.DataFrame, by_relation: pd.DataFrame, has_sides: bool, baselines: pd.DataFrame | None = None
) -> Markup:
    """Return the overall metrics, a verdict on them, and the metrics by relation if there are several relations.

    Without `has_sides`, an edge's head and tail are interchangeable, so only the rows for "both" are shown.
    baselines: the table of `model.baselines`, if it has been worked out.
    """
    sides = ["both", "tail", "head"] if has_sides else ["both"]
    overall = overall.loc[sides]
    by_relation = by_relation[by_relation.index.isin(sides, level="side")]
    num_relations = len(by_relation.index.unique("relation"))

    findings = _overall_findings(overall)
    relation_details = Markup()
    if num_relations > 1:
        weak_relations = _weak_relations(by_relation)
        if weak_relations:
            findings.append(_relation_finding(weak_relations, num_relations))
        relation_details = _relation_details(by_relation, list(weak_relations), MAX_TABLE_ROWS // len(sides))

    if findings:
        verdict = markup.alert(*(tag("div", finding) for finding in findings), is_note=True)
    else:
        where = ["overall"]
        if has_sides:
            where.append("on each side")
        if num_relations > 1:
            where.append("in each relation")
        verdict = tag("p", f"Better than ranking by popularity: {', '.join(where)}.")
    others = Markup() if baselines is None else _other_baselines(baselines)
    return markup.join(tag("div", _metrics_table(overall), style="overflow:auto"), verdict, others, relation_details)


def _other_baselines(baselines: pd.DataFrame) -> Markup:
    """Return a line for each method beyond popularity, as a note if the model's MRR is no better."""
    own, lines = baselines.loc[MODEL], []
    for method, row in baselines.drop([MODEL, "popularity"]).iterrows():
        figures = ", ".join(f"{label} {own[key]:.3f} against {row[key]:.3f}" for key, label in METRIC_LABELS.items())
        if own["mrr"] <= row["mrr"] + TOLERANCE:
            lines.append(markup.alert(f"Not ahead of the baseline “{method}”: {figures}.", is_note=True))
        else:
            lines.append(tag("p", f"Ahead of the baseline “{method}”: {figures}."))
    return markup.join(*lines)


def _is_no_better(row: pd.Series, metric: str) -> bool:
    return bool(row[metric] <= row[BASELINE_COLUMNS[metric]] + TOLERANCE)


def _against_baseline(row: pd.Series, metric: str) -> str:
    return f"{METRIC_LABELS[metric]} {row[metric]:.3f} against {row[BASELINE_COLUMNS[metric]]:.3f}"


def _overall_findings(overall: pd.DataFrame) -> list[str]:
    """Return a sentence for each side on which the model is no better than the baseline."""
    findings = []
    for side, row in overall.iterrows():
        comparisons = [_against_baseline(row, metric) for metric in BASELINE_COLUMNS if _is_no_better(row, metric)]
        if comparisons:
            where = "overall" if side == "both" else f"at predicting {side}s"
            findings.append(f"No better than popularity {where}: {', and '.join(comparisons)}.")
    return findings


def _relations_largest_first(by_relation: pd.DataFrame) -> list[str]:
    counts = by_relation.xs("both", level="side")["count"]
    return counts.sort_values(ascending=False, kind="stable").index.tolist()


def _weak_relations(by_relation: pd.DataFrame) -> dict[str, str]:
    """Describe each relation whose MRR on some side is no better than the baseline's, the largest first."""
    weak = by_relation[by_relation["mrr"] <= by_relation["baseline_mrr"] + TOLERANCE]
    weak_rows: dict[str, dict[str, pd.Series]] = {}
    for (relation, side), row in weak.iterrows():
        weak_rows.setdefault(relation, {})[side] = row
    return {
        relation: _describe_weakness(weak_rows[relation])
        for relation in _relations_largest_first(by_relation)
        if relation in weak_rows
    }


def _describe_weakness(weak_row_by_side: dict[str, pd.Series]) -> str:
    """Give a relation's MRR on its weak side if only the head or only the tail is weak, and else on both together."""
    weak_sides = [side for side in weak_row_by_side if side != "both"]
    if len(weak_sides) == 1:
        side = weak_sides[0]
        row = weak_row_by_side[side]
        return f"{side}s: {_against_baseline(row, 'mrr')}, on {counted(int(row['count']), 'edge')}"
    row = weak_row_by_side["both"]
    num_edges = int(row["count"]) // 2  # each edge is ranked once for each side
    return f"{_against_baseline(row, 'mrr')}, on {counted(num_edges, 'edge')}"


def _relation_finding(weak_relations: dict[str, str], num_relations: int) -> Markup:
    num_weak = len(weak_relations)
    named = list(weak_relations.items())[:MAX_NAMED_RELATIONS]
    items = [tag("li", tag("b", name), f" ({description})") for name, description in named]
    if num_weak > MAX_NAMED_RELATIONS:
        items.append(tag("li", f"and {num_weak - MAX_NAMED_RELATIONS:,} more, with fewer edges"))
    sentence = f"No better than popularity, on one side or both, in {num_weak:,} of {num_relations:,} relations:"
    return markup.join(sentence, tag("ul", *items, style="margin:0"))


def _relation_details(by_relation: pd.DataFrame, weak_relations: list[str], max_relations: int) -> Markup:
    """Return a collapsed table of the metrics by relation, with the weak relations first and then the largest."""
    relations = list(dict.fromkeys([*weak_relations, *_relations_largest_first(by_relation)]))
    listed = by_relation.loc[relations[:max_relations]]
    note = ""
    if len(listed) < len(by_relation):
        note = f'The first {len(listed):,} rows. metrics(by="relation") has all.'
    table = tag("div", _metrics_table(listed), style="max-height:340px;overflow:auto")
    return tag("details", tag("summary", "By relation"), table, markup.faint(note))


def _metrics_table(metrics: pd.DataFrame) -> Markup:
    """Return the metrics as a table. The baseline's value is bold where it is as good as the model's."""
    rows = []
    for key, row in metrics.iterrows():
        cells: dict[str, str] = {column: f"{row[column]:.3f}" for column in COLUMNS}
        for metric, baseline in BASELINE_COLUMNS.items():
            cells[baseline] = tag("b", cells[baseline]) if _is_no_better(row, metric) else markup.faint(cells[baseline])
        index_cells = key if isinstance(key, tuple) else [key]
        rows.append([*index_cells, f"{row['count']:,.0f}", *cells.values()])
    labels = METRIC_LABELS | dict.fromkeys(BASELINE_COLUMNS.values(), "by popularity")
    header = [*metrics.index.names, "ranks", *(labels.get(column, column) for column in COLUMNS)]
    return markup.table(header, rows)
