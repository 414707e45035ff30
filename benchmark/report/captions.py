"""What a reader must know to judge a table."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from string import ascii_lowercase

import pandas as pd

from ...datasets import Source
from ...datasets.core.errors import counted
from ...datasets.core.source import Provenance
from ..planning.measures import find_measure
from ..planning.plan import Plan, Run
from ..planning.settings_files import Effort
from .origins import tuning

METRICS = {
    "accuracy": "accuracy (%)",
    "roc-auc": "ROC-AUC (%)",
    "mcc": "Matthews correlation (times 100)",
    "micro-f1": "micro-F1 (%)",
    "rmse": "RMSE (in the labels' unit, and lower is better)",
}
BUDGET = {  # a setting's phrase, and that for 0
    "epochs": ("{} epochs", ""),
    "members": ("pools of {}", ""),
    "batch_size": ("batch {}", ""),
    "max_train": ("at most {} training graphs", "all training graphs"),
    "max_eval": ("at most {} graphs in each other split", "all graphs of the other splits"),
}
MOST_NAMED = 8  # missing jobs in one caption
SELECTION = {
    "val": "each model's best epoch, and a pool's members, by validation score alone",
    "id": "each model's best epoch, and a pool's members, by their score on held-out graphs like the training data",
    "last": "each model's last epoch, and a pool's members by validation score alone",
}


def protocol(plan: Plan, results: pd.DataFrame) -> list[str]:
    """The seeds, budget, selection and tuning of a table, and all that departs from the defaults."""
    sentences = [
        f"{counted(len(plan.seeds), 'seed')} ({', '.join(map(str, plan.seeds))}).",
        f"Profile: {plan.profile} ({_budget(plan)}).",
    ]
    if any(column.follows.selects_by_validation for column in plan.columns):
        sentences += _selection(plan)
    sentences += [*tuning(plan), *changes(plan)]
    if any(run.job.is_oracle for run in plan.runs):
        sentences.append("An oracle row was given the true environments.")
    if guessing := plan.labels_of([run for run in plan.runs if run.job.flips_coins]):
        sentences.append(f"Environments are random coin flips, not the true ones, for {guessing}.")
    if reused := int(results.reused.sum()):
        sentences.append(f"{reused} of {len(results)} runs are reused from other records.")
    return sentences


def changes(plan: Plan) -> list[str]:
    """A sentence on the settings that the table or the user gave, or none."""
    return [f"Changed from the defaults: {', '.join(map(str, plan.given))}."] if plan.given else []


def of_plot(first: str, plan: Plan, results: pd.DataFrame) -> str:
    """A figure's whole caption, which begins with `first`."""
    return " ".join([first, *protocol(plan, results), *data(plan, plan.columns, results), *incomplete(plan, results)])


def missing_jobs(plan: Plan, results: pd.DataFrame) -> list[str]:
    """The runs without a record, by row: "ERM on A, B (seeds 1, 2)"."""
    finished = set(zip(results.row, results.column, results.seed, strict=True))
    seeds, columns = defaultdict(list), defaultdict(list)
    for run in plan.runs:
        if (run.row, run.column, run.job.seed) not in finished:
            seeds[run.row, run.column].append(str(run.job.seed))
    for (row, column), lacking in seeds.items():
        columns[row, f"seed{'s' if len(lacking) > 1 else ''} {', '.join(lacking)}"].append(column)
    return [f"{plan.label(row)} on {', '.join(names)} ({lacking})" for (row, lacking), names in columns.items()]


def incomplete(plan: Plan, results: pd.DataFrame) -> list[str]:
    """A sentence that names the missing jobs, or none if the table is complete."""
    jobs = missing_jobs(plan, results)
    if not jobs:
        return []
    more = "; and more" if len(jobs) > MOST_NAMED else ""
    count = f"{len(plan.runs) - len(results)} of {len(plan.runs)}"
    return [f"Incomplete: {count} runs have no record: {'; '.join(jobs[:MOST_NAMED])}{more}."]


def measure_in_words(plan: Plan, results: pd.DataFrame, measure: str) -> str:
    """Its description and, for the task's own score, the metric with its unit."""
    if not find_measure(measure).of_task or measure not in results or results[measure].isna().all():
        return find_measure(measure).description
    return f"{find_measure(measure).description}: {metrics(plan, results.dropna(subset=measure))}"


def _differences(plan: Plan) -> list[Provenance]:
    return list(dict.fromkeys(column.provenance for column in plan.columns if column.provenance.difference))


def heading(plan: Plan, column: Source) -> str:
    """A column's label, with a letter if its data is not the paper's."""
    differences = _differences(plan)
    return column.label + (
        f" ({ascii_lowercase[differences.index(column.provenance)]})" if column.provenance in differences else ""
    )


def data(plan: Plan, columns: Sequence[Source], results: pd.DataFrame) -> list[str]:
    """How the data of `columns` differs from the paper's, how it was split or scored, and what was left out."""
    sentences = [
        f"({letter}) This data is {provenance.status}: {provenance.difference}."
        for letter, provenance in zip(ascii_lowercase, _differences(plan), strict=False)
        if any(column.provenance == provenance for column in columns)
    ]
    sentences += [
        f"{column.label} is split by {column.options['split']}." for column in columns if "split" in column.options
    ]
    sentences += dict.fromkeys(column.caveat for column in columns if column.caveat)
    notes = results.data_notes[results.column.isin([column.name for column in columns])]
    sentences += [f"{note}." for note in dict.fromkeys(chain.from_iterable(notes))]
    if rebuilt := [column.label for column in columns if _was_built_twice(results[results.column == column.name])]:
        sentences.append(f"Built more than once, from the same input but with other rounding: {', '.join(rebuilt)}.")
    for procedure in dict.fromkeys(column.follows for column in columns if column.follows.caption):
        labels = [column.label for column in columns if column.follows == procedure]
        sentences.append(procedure.caption.format(columns=", ".join(labels)))
    if plan.not_run:
        sentences.append(f"Not run: {', '.join(column.label for column in plan.not_run)}.")
    if plan.table.note:
        sentences.append(plan.table.note)
    return sentences


def _was_built_twice(runs: pd.DataFrame) -> bool:
    """Whether one sample of a data set has several hashes, which is allowed only where its source `rounds`."""
    built = set(runs.graphs)
    return len(built) > len({(dataset, caps) for dataset, caps, _ in built})


def metrics(plan: Plan, results: pd.DataFrame) -> str:
    """The metric of these runs with its unit, or that of each column if they differ."""
    labels = {column.name: column.label for column in plan.columns}
    by_metric = {
        METRICS.get(str(metric), str(metric)): [labels[name] for name in runs.column.unique()]
        for metric, runs in results.groupby("metric")
    }
    if len(by_metric) == 1:
        return next(iter(by_metric))
    return "; ".join(f"{metric} on {', '.join(columns)}" for metric, columns in by_metric.items())


def _budget(plan: Plan) -> str:
    """Each setting's most common value, and who has another."""
    parts = []
    for name, (phrase, phrase_for_all) in BUDGET.items():
        by_value = defaultdict(list)
        for run in plan.runs:
            if (value := (run.job.settings | run.job.pool_settings).get(name)) is not None:
                by_value["as tuned" if _is_tuned(plan, run, name) else value].append(run)
        if not any(by_value):
            continue
        words = {value: phrase.format(value) if value else phrase_for_all for value in by_value}
        usual, *others = sorted(by_value, key=lambda value: -len(by_value[value]))
        among = list(chain.from_iterable(by_value.values()))
        exceptions = [f"{words[value]} for {_who(plan, by_value[value], among)}" for value in others]
        parts.append(", but ".join([words[usual], " and ".join(exceptions)]) if others else words[usual])
    return "; ".join(parts)


def _is_tuned(plan: Plan, run: Run, name: str) -> bool:
    """Whether a search chose this part of a run's budget, and nothing has replaced its choice."""
    effort = plan.origins.get(run.pair)
    replaced = {override.name for override in plan.given} | plan.rows[run.row].settings.keys()
    return isinstance(effort, Effort) and name in effort.searched and name not in replaced


def _who(plan: Plan, runs: Sequence[Run], among: Sequence[Run]) -> str:
    """`runs` by their rows or their columns, where that tells them from the rest of `among`."""
    rows, columns = {run.row for run in runs}, {run.column for run in runs}
    labels = {column.name: column.label for column in plan.columns}
    if len(runs) == sum(run.row in rows for run in among):
        return plan.labels_of(runs)
    if len(runs) == sum(run.column in columns for run in among):
        return ", ".join(label for name, label in labels.items() if name in columns)
    columns_by_row = defaultdict(list)
    for row, column in dict.fromkeys((run.row, run.column) for run in runs):
        columns_by_row[row].append(labels[column])
    return ", ".join(f"{plan.label(row)} on {', '.join(names)}" for row, names in columns_by_row.items())


def _selection(plan: Plan) -> list[str]:
    """The rules and, unless all of them are "id", what each column's validation split is like."""
    by_rule = defaultdict(list)
    for run in plan.runs:
        by_rule[run.select].append(run)
    sentences = []
    for rule, runs in by_rule.items():
        who = f" for {plan.labels_of(runs)}" if len(by_rule) > 1 else ""
        sentences.append(f"Selection{who}: {SELECTION[rule]}.")
    columns = defaultdict(list)
    for column in plan.columns:
        if column.follows.selects_by_validation and set(by_rule) != {"id"}:
            columns[column.validation].append(column.label)
    for validation, labels in columns.items():
        which = f" of {', '.join(labels)}" if len(labels) < len(plan.columns) else ""
        oracle = ", so choosing by it is an oracle" if validation.like == "test" else ""
        sentences.append(f"The validation split{which} {validation.words}{oracle}.")
    return sentences
