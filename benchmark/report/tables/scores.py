"""The main table: a measure's mean ± deviation over seeds, by row and data set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

import pandas as pd

from ...planning.measures import find_measure
from ...planning.plan import Plan
from .. import captions
from ..results import below_chance, digits_for, direction, mixes_test_graphs
from .render import Cell, Grid
from .standings import Standings

MISSING = "–"
OTHER_GRAPHS, BELOW_CHANCE = "‡", "§"


@dataclass(frozen=True)
class Summary:
    """A cell's mean and sample standard deviation over seeds."""

    mean: float
    deviation: float | None = None
    mark: str = ""  # says why it cannot be ranked: it lacks seeds, has other test graphs, or is below chance
    digits: int = 2

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:.{self.digits}f}"
        return f"{self.mean:.{self.digits}f}{spread}{self.mark}"


def summarise(values: Sequence[float], seeds: int) -> Summary:
    """The summary of one score per seed, marked if there are fewer than `seeds`."""
    mark = f" (n={len(values)})" if len(values) < seeds else ""
    return Summary(fmean(values), stdev(values) if len(values) > 1 else None, mark)


def average(cells: Sequence[Summary | None]) -> Summary | None:
    """The mean of a row's means, but for those below chance. It has its cells' marks, and is None if one is empty."""
    present = [cell for cell in cells if cell]
    counted = [cell.mean for cell in present if BELOW_CHANCE not in cell.mark]
    if not counted or len(present) < len(cells):
        return None
    marks = "".join(cell.mark for cell in present).replace("n=", "†")
    mark = "".join(f" {mark}" for mark in ("†", OTHER_GRAPHS, BELOW_CHANCE) if mark in marks)
    return Summary(fmean(counted), mark=mark, digits=present[0].digits)


def summaries(plan: Plan, results: pd.DataFrame, measure: str) -> dict[tuple[int, str], Summary]:
    """By row number and column name, for the cells that have any run."""
    measured = results.dropna(subset=measure) if measure in results else results.iloc[:0]
    cells, flagged = {}, below_chance(results) if find_measure(measure).ranked else set()
    for column, in_column in measured.groupby("column"):
        samples = in_column.groupby("row")["sample"].first()
        usual = Counter(samples).most_common(1)[0][0]
        for row, runs in in_column.groupby("row"):
            cell = summarise(list(runs[measure]), len(plan.seeds))
            if samples[row] != usual:
                cell = replace(cell, mark=f"{cell.mark} {OTHER_GRAPHS}")
            if (row, column) in flagged:
                cell = replace(cell, mark=f"{cell.mark} {BELOW_CHANCE}")
            cells[row, column] = replace(cell, digits=digits_for(results, measure))
    return cells


def explain_marks(plan: Plan, results: pd.DataFrame) -> list[str]:
    """The caption's sentences on missing jobs and on the marks in the cells."""
    sentences = captions.incomplete(plan, results)
    if sentences:
        sentences.append(f"(n=k) has only k seeds, † averages such a cell, and {MISSING} has no run.")
    if mixes_test_graphs(results):
        sentences.append(f"{OTHER_GRAPHS} was scored on other graphs than the rest of its column.")
    if below_chance(results):
        sentences.append(
            f"{BELOW_CHANCE} has a run that is below chance on its own training graphs, so its test score is no "
            "success. Its row's average leaves it out."
        )
    return sentences


@dataclass(frozen=True, kw_only=True)
class ScoreTable:
    """One measure of a table. A column's name is None for the average."""

    caption: str
    notes: list[str]
    alerts: list[str]  # those of the notes that a reader must not miss
    names: list[str | None]
    header: list[str]
    signs: list[int]  # the ones that make more better
    lines: dict[int, list[Cell]]  # by row
    headings: dict[int, str]
    means: dict[tuple[int, str | None], float]


def score_table(plan: Plan, results: pd.DataFrame, measure: str) -> ScoreTable | None:
    """None if finished runs show that the measure applies nowhere. Rows and columns that it skips are left out."""
    found = summaries(plan, results, measure)
    rows = [r for r in range(len(plan.rows)) if any(r == row for row, _ in found) or r not in set(results.row)]
    columns = [c for c in plan.columns if any(c.name == name for _, name in found) or c.name not in set(results.column)]
    if not rows or not columns:
        return None
    if find_measure(measure).is_for_every_row:  # so a row that lacks it must not vanish from the comparison
        rows = list(range(len(plan.rows)))
    names, ranked = [column.name for column in columns], find_measure(measure).ranked
    by_column: dict[str | None, list[Summary | None]] = {
        name: [found.get((row, name)) for row in rows] for name in names
    }
    header, signs = (
        [captions.heading(plan, column) for column in columns],
        [direction(results, measure, [name]) for name in names],
    )
    if len(names) > 1 and (overall := direction(results, measure, names)):  # an error and an accuracy have no average
        by_column[None] = [average(line) for line in zip(*by_column.values(), strict=True)]
        header, signs = [*header, "Avg"], [*signs, overall]

    behind = _behind(replace(plan, columns=columns), results, measure) if ranked else set()
    lines, means = {row: list[Cell]() for row in rows}, {}
    for (name, cells), sign in zip(by_column.items(), signs, strict=True):
        for row, summary, cell in zip(rows, cells, _ranked(cells, sign * ranked), strict=True):
            lines[row].append(replace(cell, is_behind=(row, name) in behind))
            if summary:
                means[row, name] = summary.mean
    marks = explain_marks(plan, results)
    if find_measure(measure).is_for_every_row:
        marks += _explain_gaps(plan, results, measure, names)
    return ScoreTable(
        caption=_caption(plan, results, measure, ranked, bool(marks)),
        notes=[*captions.protocol(plan, results), *marks, *captions.data(plan, columns, results)],
        alerts=[*captions.changes(plan), *marks],
        names=list(by_column),
        header=header,
        signs=signs,
        lines=lines,
        headings={row: _heading(plan, row) for row in rows},
        means=means,
    )


def score_grid(plan: Plan, results: pd.DataFrame, measure: str) -> Grid | None:
    """`score_table`, with a line for each heading."""
    table = score_table(plan, results, measure)
    if table is None:
        return None
    body, heading = [], ""
    for row, cells in table.lines.items():
        if table.headings[row] not in ("", heading):
            body.append([Cell(table.headings[row], "heading")])
        heading = table.headings[row]
        body.append([label_cell(plan, row), *cells])
    name = "" if measure == plan.table.measures[0] else measure
    return Grid(table.caption, ["Method", *table.header], body, table.notes, name)


def label_cell(plan: Plan, row: int) -> Cell:
    """The first cell of a row."""
    return Cell(plan.label(row, as_latex=True), maths=plan.rows[row].maths)


def _explain_gaps(plan: Plan, results: pd.DataFrame, measure: str, shown: Sequence[str]) -> list[str]:
    """The caption's sentences on finished runs that lack the measure, in the columns shown and in the others."""
    sentences = []
    lacking = results[results.column.isin(shown) & results.reindex(columns=[measure])[measure].isna()]
    if not lacking.empty:
        labels = ", ".join(dict.fromkeys(lacking.label))
        sentences.append(f"Some records lack this measure, as exported ones of format 1 do: those of {labels}.")
    if left_out := [column.name for column in plan.columns if column.name not in shown]:
        sentences.append(f"No record has this measure on {', '.join(left_out)}, which the table therefore leaves out.")
    return sentences


def _behind(plan: Plan, results: pd.DataFrame, measure: str) -> set[tuple[int, str | None]]:
    """The cells that are behind the best of their column by more than seed noise."""
    standings = Standings.of(plan, results, measure)
    return {
        (row, column.name)
        for column in standings.columns
        for row, gap in column.against_the_best(standings.seeds).items()
        if gap and gap.is_significant and column.sign * gap.difference < 0
    }


def _heading(plan: Plan, row: int) -> str:
    """An added row gets a heading only where it would otherwise seem to belong to another."""
    declared = plan.table.all_rows
    if plan.rows[row] not in declared:
        shown = [number for number, each in enumerate(plan.rows) if each in declared]
        return "Added rows" if any(_heading(plan, number) for number in shown) else ""
    above = declared[: declared.index(plan.rows[row]) + 1]
    return next((each.group for each in reversed(above) if each.group), "")


def _ranked(column: Sequence[Summary | None], sign: int) -> list[Cell]:
    """Means that print alike rank alike. A marked cell takes no place."""
    merits = {cell: sign * round(cell.mean, cell.digits) for cell in column if cell and sign and not cell.mark}
    places = sorted(set(merits.values()), reverse=True)

    def styled(cell: Summary | None) -> Cell:
        if cell is None:
            return Cell(MISSING)
        place = places.index(merits[cell]) if cell in merits else None
        return Cell(str(cell), "best" if place == 0 else "second" if place == 1 else "plain")

    return list(map(styled, column))


def _caption(plan: Plan, results: pd.DataFrame, measure: str, ranked: bool, has_marks: bool) -> str:
    spread = f", as the mean ± sample standard deviation over {len(plan.seeds)} seeds" if len(plan.seeds) > 1 else ""
    caption = f"{captions.measure_in_words(plan, results, measure)}{spread}."
    if ranked:
        caption += f" Best in bold, runner-up underlined{', among the cells without a mark' if has_marks else ''}."
    return caption
