"""Which differences between a table's rows are more than seed noise."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.stats import ttest_ind, ttest_rel

from ...planning.plan import Plan
from .. import captions, origins
from ..results import below_chance, digits_for, direction, mixes_test_graphs

LEVEL = 0.05

BySeed = Mapping[int, float]


def welch(first: BySeed, second: BySeed) -> float:
    """The two-sided p-value of Welch's t-test, or NaN where seed noise cannot be estimated."""
    samples = list(first.values()), list(second.values())
    if min(map(len, samples)) < 2 or not any(map(np.ptp, samples)):
        return np.nan
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")  # said of any constant sample
        return float(ttest_ind(*samples, equal_var=False).pvalue)


def paired(first: BySeed, second: BySeed) -> float:
    """The same for the t-test on the differences between runs of one seed, which share their batches."""
    seeds = [seed for seed in first if seed in second]
    samples = [first[seed] for seed in seeds], [second[seed] for seed in seeds]
    if len(seeds) < 2 or not any(map(np.ptp, samples)) or samples[0] == samples[1]:
        return np.nan
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")
        return float(ttest_rel(*samples).pvalue)


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction: the k-th smallest of n p-values times (n − k + 1), kept rising."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


@dataclass(frozen=True)
class Gap:
    """How far a row's mean lies above another's, and the corrected p-value of that."""

    difference: float
    p: float

    @property
    def is_significant(self) -> bool:
        """Whether it is more than seed noise."""
        return bool(self.p < LEVEL)

    @property
    def p_in_words(self) -> str:
        """For a cell. A significant value is never rounded up to the level."""
        if np.isnan(self.p):
            return "no test"
        rounded = f"{self.p:.2g}"
        if self.is_significant and float(rounded) == LEVEL:
            return f"p < {LEVEL}"
        return f"p = {rounded}"


class Column(BaseModel):
    """One data set's scores, or their average over the data sets."""

    name: str | None  # None for the average
    label: str
    sign: int  # the one that makes more better
    scores: dict[int, dict[int, float]]  # by row and seed
    samples: dict[int, str]  # by row, a name for the graphs that it was scored on

    def mean(self, row: int) -> float:
        """Over the row's seeds."""
        return fmean(self.scores[row].values())

    def peers(self, row: int) -> list[int]:
        """The rows that were scored on the same graphs, itself included."""
        return [other for other, sample in self.samples.items() if sample == self.samples.get(row)]

    def against(self, reference: int, test: Callable[[BySeed, BySeed], float] = welch) -> dict[int, Gap]:
        """Each of its peers against it."""
        rows = [row for row in self.peers(reference) if row != reference]
        p = holm(pd.Series({row: test(self.scores[row], self.scores[reference]) for row in rows}, dtype=float))
        return {row: Gap(self.mean(row) - self.mean(reference), p[row]) for row in rows}

    def against_the_best(self, seeds: int) -> dict[int, Gap | None]:
        """None for the best itself. Rows with different test graphs each have their own, which has all its seeds."""
        gaps: dict[int, Gap | None] = {}
        for first in {sample: row for row, sample in self.samples.items()}.values():
            if complete := [row for row in self.peers(first) if len(self.scores[row]) == seeds]:
                best = max(complete, key=lambda row: self.sign * self.mean(row))
                gaps |= {best: None, **self.against(best)}
        return gaps


class Standings(BaseModel):
    """All that comparing a table's rows by one measure needs. It is plain data, so `compare` can read it back."""

    measure: str  # in words
    labels: list[str]  # of the rows
    maths: dict[int, str]  # by row, any label that holds LaTeX
    digits: int
    methods: list[str]
    seeds: int
    columns: list[Column]  # the last is the average, if there are several that agree on which way is better
    notes: list[str]

    @classmethod
    def of(cls, plan: Plan, results: pd.DataFrame, measure: str) -> Standings:
        """Cells that are below chance are left out."""
        flagged, names = below_chance(results), [column.name for column in plan.columns]
        scores: dict[str, dict[int, dict[int, float]]] = {name: defaultdict(dict) for name in names}
        samples: dict[str, dict[int, str]] = {name: {} for name in names}
        runs = results.reindex(columns=["row", "column", "seed", "sample", measure]).dropna()
        for row, name, seed, sample, value in runs.itertuples(index=False):
            if name in scores and (row, name) not in flagged:
                scores[name][row][seed], samples[name][row] = value, sample
        columns = [
            Column(
                name=name,
                label=source.label,
                sign=direction(results, measure, [name]),
                scores=scores[name],
                samples=samples[name],
            )
            for name, source in zip(names, plan.columns, strict=True)
        ]
        if len(columns) > 1 and (sign := direction(results, measure, names)):
            columns.append(_average(columns, sign))

        notes = captions.incomplete(plan, results) + origins.unequal_tuning(plan)
        if mixes_test_graphs(results):
            notes.append("Only rows that were scored on the same test graphs are compared.")
        if flagged:
            notes.append("A cell with a run that is below chance on its own training graphs is left out.")
        return cls(
            measure=captions.measure_in_words(plan, results, measure),
            labels=[plan.label(row) for row in range(len(plan.rows))],
            maths={n: plan.label(n, as_latex=True) for n, row in enumerate(plan.rows) if row.maths},
            digits=digits_for(results, measure),
            methods=list({run.row: run.row_spec.name for run in plan.runs}.values()),
            seeds=len(plan.seeds),
            columns=columns,
            notes=notes,
        )

    @property
    def rows(self) -> list[int]:
        """Those that have any score."""
        return sorted({row for column in self.columns for row in column.scores})


def _average(columns: list[Column], sign: int) -> Column:
    """Each seed's mean over the data sets, where it has all of them."""
    scores: dict[int, dict[int, float]] = defaultdict(dict)
    for row, by_seed in columns[0].scores.items():
        for seed in by_seed:
            if all(seed in column.scores.get(row, ()) for column in columns):
                scores[row][seed] = fmean(column.scores[row][seed] for column in columns)
    samples = {row: str([column.samples[row] for column in columns]) for row in scores}
    return Column(name=None, label="Avg", sign=sign, scores=scores, samples=samples)
