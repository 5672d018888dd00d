"""The tables that every job builds from its comparisons. Nothing here computes a statistic."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ffas_fast.jobs.comparison.breakdown import LabelResult
from ffas_fast.jobs.comparison.group_means import GroupMeans
from ffas_fast.jobs.comparison.systems import Comparison, SystemResult, format_coverage
from ffas_fast.jobs.reports.render import ReportTable, TableColumn, truncate_text


class Overview(NamedTuple):
    """The answer that a report gives before its details."""

    scope: str
    """What was scored."""
    comparisons: Sequence[Comparison]
    """The first is the main one."""
    conclusion: str
    """One sentence, without its full stop."""
    groups: Sequence[GroupMeans] = ()
    paper_notes: Sequence[str] = ()
    breakdown: Sequence[LabelResult] = ()
    gate_comparisons: Sequence[Comparison] = ()
    """More metrics that a requirement may name. They take precedence over `comparisons`."""
    baseline: str | None = None
    """What `fail_if_worse` compares with, if the main comparison has none."""

    @property
    def speaker_clause(self) -> str:
        return resampling.speaker_clause if (resampling := self.comparisons[0].resampling) else ""

    @property
    def verdict(self) -> str:
        return "; ".join(filter(None, [self.conclusion, self.speaker_clause])) + "."

    @property
    def summary(self) -> dict[str, Any]:
        return {"verdict": self.verdict} | (
            {"breakdown": [row.summary for row in self.breakdown]} if self.breakdown else {}
        )

    def select_paper_tables(self, main_table: ReportTable) -> list[ReportTable]:
        scope = self.scope.removesuffix(".") + f"; {self.speaker_clause}." if self.speaker_clause else self.scope
        return [main_table._replace(notes=[*self.paper_notes, scope]), *build_breakdown_tables(self.breakdown)]


def build_value_column(comparison: Comparison, heading: str = "", best_mark: str = "") -> TableColumn:
    cells = [best_mark * (name in comparison.best) + result.format() for name, result in comparison.results.items()]
    return TableColumn(heading or comparison.metric.title, cells, comparison=comparison)


def build_interval_column(comparison: Comparison) -> TableColumn:
    cells = [comparison.metric.format_interval(result.interval) for result in comparison.results.values()]
    return TableColumn(comparison.interval_heading, cells)


def build_difference_table(comparisons: Sequence[Comparison], *notes: str) -> ReportTable:
    """The paired tests. With several comparisons, the first column names the metric."""
    first, start = comparisons[0], int(len(comparisons) == 1)
    header = ["Metric", "System", "Against", "Difference", first.interval_heading, "p", "Adjusted p", "Significant"]
    rows = []
    for comparison in comparisons:
        metric, resampling = comparison.metric, comparison.resampling
        for test in comparison.tests.values():
            assert resampling is not None
            coverage = format_coverage(test.n, resampling.items.count)
            cells = [metric.title, test.system, test.baseline]
            cells.append(metric.format_difference(test.value) + f" ({coverage})" * bool(coverage))
            cells.append(metric.format_interval(test.interval, is_difference=True))
            cells += [f"{p:.4f}" if p >= 5e-5 else "<0.0001" for p in (test.p_value, test.p_adjusted)]
            answer = f"too few {resampling.unit}" if comparison.has_too_few_units(test) else "no"
            rows.append([*cells[start:], "yes" if comparison.is_significant(test) else answer])
    in_points = ", in percentage points for rates" * any(comparison.metric.is_rate for comparison in comparisons)
    level = first.resampling.significance_level if first.resampling else 0
    notes += (
        f"A difference is the system's value minus the other's{in_points}.",
        f"Significant means that p, after Holm's correction, is below {level:g}.",
    )
    return ReportTable.from_rows(header[start:], rows, notes, 3 - start, "Paired differences")


def build_group_table(groups: Sequence[GroupMeans], max_groups: int) -> ReportTable:
    """The hardest groups by the first metric. With several metrics, each group has a row for each."""
    if not groups:
        return ReportTable([])
    first, has_metric_column, rows = groups[0], len(groups) > 1, []
    for name, size in zip(first.names[:max_groups], first.sizes, strict=False):
        for means in groups:
            index = means.names.index(name)
            cells = [
                SystemResult(means.metric, value, coverage=format_coverage(count, size)).format()
                for value, count in zip(means.values[index], means.scored_counts[index].tolist(), strict=True)
            ]
            rows.append([truncate_text(name), *[means.metric.title] * has_metric_column, f"{size:,}", *cells])
    header = ["Group", *["Metric"] * has_metric_column, "Items", *first.systems]
    note = f"The hardest {max_groups:,} of {len(first.names):,} groups. The JSON summary lists them all."
    title = f"{first.metric.title if first.metric.is_rate and not has_metric_column else 'Means'} by group"
    return ReportTable.from_rows(header, rows, [note] * (len(first.names) > max_groups), 1 + has_metric_column, title)


def build_breakdown_tables(breakdown: Sequence[LabelResult]) -> list[ReportTable]:
    """For each metric, a table with a row for each label."""
    tables = []
    for comparisons in zip(*(row.comparisons for row in breakdown), strict=True):
        first = comparisons[0]
        columns = [TableColumn("Label", [truncate_text(row.label) for row in breakdown], is_label=True)]
        columns.append(TableColumn("Items", [f"{row.item_count:,}" for row in breakdown]))
        for system in first.results:
            results = [comparison.results[system] for comparison in comparisons]
            columns.append(TableColumn(system, [result.format() for result in results]))
            columns.append(
                TableColumn(first.interval_heading, [first.metric.format_interval(item.interval) for item in results])
            )
        units = sorted({row.unit for row in breakdown}, key=lambda unit: unit not in ("speakers", "groups"))
        note = f"Intervals resample each label's {' or, where it has only one, its '.join(units)}."
        tables.append(ReportTable(columns, [note], f"{first.metric.title} by label"))
    return tables
