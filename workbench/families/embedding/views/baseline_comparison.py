"""A model's metrics beside those of popularity, and in plain words where it is no better."""

import pandas as pd

from workbench.units import counted
from workbench_widgets.core import markup
from workbench_widgets.core.markup import Markup, tag

K = 10
MOST_NAMED, MOST_ROWS = 5, 100
BASELINES = {"mrr": "baseline_mrr", f"recall@{K}": f"baseline_recall@{K}"}
TITLES = {"mrr": "MRR", f"recall@{K}": f"recall@{K}"}
COLUMNS = ("mrr", "baseline_mrr", f"recall@{K}", f"baseline_recall@{K}", f"hits@{K}", f"ndcg@{K}")


def scorecard(overall: pd.DataFrame, by_relation: pd.DataFrame, has_sides: bool) -> Markup:
    """Without `has_sides`, which end of an edge is its head means nothing, so only `both` is shown."""
    sides = ["both", "tail", "head"] if has_sides else ["both"]
    overall, by_relation = overall.loc[sides], by_relation[by_relation.index.isin(sides, level="side")]
    findings = _overall_findings(overall)
    relations, details = by_relation.index.unique("relation"), Markup()
    if len(relations) > 1:
        weak = _weak_relations(by_relation)
        findings += [_relation_finding(weak, len(relations))] if weak else []
        listed = by_relation.loc[list(dict.fromkeys([*weak, *_largest_first(by_relation)]))[: MOST_ROWS // len(sides)]]
        more = f'The first {len(listed):,} rows. metrics(by="relation") has all.' * (len(listed) < len(by_relation))
        table = tag("div", _table(listed), style="max-height:340px;overflow:auto")
        details = tag("details", tag("summary", "By relation"), table, markup.faint(more))
    if findings:
        verdict = markup.alert(*(tag("div", finding) for finding in findings), is_note=True)
    else:
        where = ["overall", *["on each side"] * has_sides, *["in each relation"] * (len(relations) > 1)]
        verdict = tag("p", f"Better than ranking by popularity: {', '.join(where)}.")
    return markup.join(tag("div", _table(overall), style="overflow:auto"), verdict, details)


def _is_weak(row: pd.Series, metric: str) -> bool:
    return bool(row[metric] <= row[BASELINES[metric]] + 1e-9)


def _against(row: pd.Series, metric: str) -> str:
    return f"{TITLES[metric]} {row[metric]:.3f} against {row[BASELINES[metric]]:.3f}"


def _overall_findings(overall: pd.DataFrame) -> list[str]:
    findings = []
    for side, row in overall.iterrows():
        if figures := [_against(row, metric) for metric in BASELINES if _is_weak(row, metric)]:
            where = "overall" if side == "both" else f"at predicting {side}s"
            findings.append(f"No better than popularity {where}: {', and '.join(figures)}.")
    return findings


def _largest_first(by_relation: pd.DataFrame) -> list[str]:
    return by_relation.xs("both", level="side")["count"].sort_values(ascending=False, kind="stable").index.tolist()


def _weak_relations(by_relation: pd.DataFrame) -> dict[str, str]:
    """Those whose MRR on some side is no better, the largest first, each with its figures in words."""
    weak = by_relation[by_relation["mrr"] <= by_relation["baseline_mrr"] + 1e-9]
    rows: dict[str, dict[str, pd.Series]] = {}
    for (relation, side), (_, row) in zip(weak.index.tolist(), weak.iterrows(), strict=True):
        rows.setdefault(relation, {})[side] = row
    found = {}
    for relation in filter(rows.__contains__, _largest_first(by_relation)):
        side = next(iter(sides)) if len(sides := rows[relation].keys() - {"both"}) == 1 else "both"
        row = rows[relation][side]
        edges = counted(int(row["count"]) // (2 if side == "both" else 1), "edge")
        found[relation] = f"{'' if side == 'both' else f'{side}s: '}{_against(row, 'mrr')}, on {edges}"
    return found


def _relation_finding(weak: dict[str, str], relations: int) -> Markup:
    named = (tag("li", tag("b", name), f" ({figures})") for name, figures in list(weak.items())[:MOST_NAMED])
    more = tag("li", f"and {len(weak) - MOST_NAMED:,} more, with fewer edges") if len(weak) > MOST_NAMED else ""
    words = f"No better than popularity, on one side or both, in {len(weak):,} of {relations:,} relations:"
    return markup.join(words, tag("ul", *named, more, style="margin:0"))


def _table(metrics: pd.DataFrame) -> Markup:
    """Where popularity does as well as the model, its figure is bold."""
    rivals, rows = {baseline: metric for metric, baseline in BASELINES.items()}, []
    for key, row in metrics.iterrows():
        figures: dict[str, str] = {name: f"{row[name]:.3f}" for name in COLUMNS}
        for name, metric in rivals.items():
            figures[name] = tag("b", figures[name]) if _is_weak(row, metric) else markup.faint(figures[name])
        rows.append([*(key if isinstance(key, tuple) else [key]), f"{row['count']:,.0f}", *figures.values()])
    titles = ("by popularity" if name in rivals else TITLES.get(name, name) for name in COLUMNS)
    return markup.table([*metrics.index.names, "ranks", *titles], rows)
