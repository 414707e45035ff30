"""What a reader must know to judge a table."""

from collections.abc import Sequence
from itertools import chain
from string import ascii_lowercase

import pandas as pd

from ...datasets import Source
from ...datasets.source import Provenance
from ..plan import Plan

METRICS = {"accuracy": "accuracy", "roc-auc": "ROC-AUC", "micro-f1": "micro-F1"}
METRICS["rmse"] = "RMSE (in the labels' unit, and lower is better)"
SELECTION = "Selection: each model's best epoch, and a pool's members, by validation score alone."
SVM = (
    "Pretrained on all graphs without labels, with no epoch selected, and scored by a 10-fold SVM whose C is chosen "
    "by 5 inner folds: {}."
)


def protocol(plan: Plan, results: pd.DataFrame) -> str:
    sentences = [
        f"{len(plan.seeds)} seed{'s' * (len(plan.seeds) > 1)} ({', '.join(map(str, plan.seeds))}).",
        f"Profile: {plan.profile} ({_budget(plan)}).",
        *[SELECTION] * any(column.procedure != "svm" for column in plan.columns),
        _tuning(plan),
    ]
    if plan.given:
        sentences.append(f"Changed from the defaults: {', '.join(map(str, plan.given))}.")
    if any(run.job.is_oracle for run in plan.runs):
        sentences.append("An oracle row was given the true environments.")
    if reused := int(results.reused.sum()):
        sentences.append(f"{reused} of {len(results)} runs are reused from other records.")
    return " ".join(sentences)


def of_plot(first: str, plan: Plan, results: pd.DataFrame) -> str:
    lacking = len(plan.runs) - len(results)
    short = [f"Incomplete: {lacking} of {len(plan.runs)} runs have no record."] * bool(lacking)
    return " ".join([first, protocol(plan, results), *data(plan, plan.columns, results), *short])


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
        f"({letter}) This data is {own.status}: {own.difference}."
        for letter, own in zip(ascii_lowercase, _differences(plan), strict=False)
        if any(column.provenance == own for column in columns)
    ]
    sentences += [
        f"{column.label} is split by {column.options['split']}." for column in columns if "split" in column.options
    ]
    notes = results.data_notes[results.column.isin([column.name for column in columns])]
    sentences += [f"{note}." for note in dict.fromkeys(chain.from_iterable(notes))]
    if by_svm := [column.label for column in columns if column.procedure == "svm"]:
        sentences.append(SVM.format(", ".join(by_svm)))
    if plan.not_run:
        sentences.append(f"Not run: {', '.join(column.label for column in plan.not_run)}.")
    return sentences + [plan.table.note] * bool(plan.table.note)


def metrics(plan: Plan, results: pd.DataFrame) -> str:
    labels = {column.name: column.label for column in plan.columns}
    by_metric = {
        METRICS.get(str(metric), str(metric)): [labels[name] for name in runs.column.unique()]
        for metric, runs in results.groupby("metric")
    }
    if len(by_metric) == 1:
        return next(iter(by_metric))
    return "; ".join(f"{metric} on {', '.join(columns)}" for metric, columns in by_metric.items())


def _budget(plan: Plan) -> str:
    phrases = {
        "epochs": "{} epochs",
        "members": "pools of {}",
        "batch_size": "batch {}",
        "max_train": "at most {} training graphs",
        "max_eval": "at most {} graphs in each other split",
    }
    every = [run.job.settings | run.job.pool_settings for run in plan.runs]
    values = {name: sorted({own[name] for own in every if own.get(name)}) for name in phrases}
    return ", ".join(
        phrase.format(" or ".join(map(str, values[name]))) for name, phrase in phrases.items() if values[name]
    )


def _tuning(plan: Plan) -> str:
    searched = plan.tuning.get("searched", {})
    pairs = dict.fromkeys((run.job.trainer.name, run.job.dataset) for run in plan.runs)
    untuned = [f"{name} on {dataset}" for name, dataset in pairs if name not in searched.get(dataset, ())]
    if len(untuned) == len(pairs):
        return "Settings are untuned."
    budget = "up to {trials} trials per method and data set, on seed {seed} (profile {profile})".format(**plan.tuning)
    return f"Settings are tuned by validation, with {budget}" + (f", but not {', '.join(untuned)}." if untuned else ".")
