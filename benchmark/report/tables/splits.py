"""DATASET-splits.csv: what became of each row of a user's file, and each method's prediction for the test rows."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from ....datasets import Classification, Dataset, Source
from ....datasets.storage.files import slug, write_csv
from ...outputs import first_line, not_ours, replacing
from ...planning.plan import Plan, Run
from ...records.store import Store
from ...records.tensor_files import load

HEADER = ("row", "smiles", "split")


def splits_files(plan: Plan, out: Path) -> dict[Source, Path]:
    """For the columns that get one. Refuses if such a file is someone else's."""
    paths = {column: out / f"{slug(column.name)}-splits.csv" for column in plan.columns if column.has_rows}
    for path in paths.values():
        if path.exists() and not first_line(path).startswith(",".join([*HEADER, "label"])):
            raise not_ours(path, "--out")
    return paths


def write_splits(plan: Plan, store: Store) -> list[Path]:
    """With the predictions of the first seed."""
    written = []
    for column, path in splits_files(plan, store.out).items():
        runs = [run for run in plan.runs if run.column == column.name and run.job.seed == min(plan.seeds)]
        if any(store.find(run.job, run.reading) for run in runs):
            with replacing(store.out, [path] if path.exists() else []) as folder:
                write_csv(folder / path.name, _rows(plan, column.load(), runs, store))
            written.append(path)
    return written


def _rows(plan: Plan, data: Dataset, runs: Sequence[Run], store: Store) -> Iterator[list[Any]]:
    is_single = isinstance(data.task, Classification) or data.task.outputs == 1
    endings = [""] if is_single else [f":{name}" for name in data.class_names]
    methods = [run.row_spec.name for run in runs]
    answers = {}
    for run in runs:
        if by_row := _test_predictions(run, store):
            answers[run.row_spec.name if methods.count(run.row_spec.name) == 1 else plan.label(run.row)] = by_row
    yield [*HEADER, *(name + ending for name in ("label", *answers) for ending in endings), "remark"]

    blank = [""] * len(endings)
    sampled = {row for graphs in runs[0].job.load_data().splits.values() for row in graphs.fields["row"].tolist()}
    for origin in data.origins:
        predictions = [cell for by_row in answers.values() for cell in by_row.get(origin.graph_row, blank)]
        remarks = [origin.remark]
        if origin.graph_row and origin.graph_row not in sampled:
            remarks.append("not in the sample that the caps allow")
        labels = origin.labels or blank
        yield [origin.row, origin.smiles, origin.split, *labels, *predictions, "; ".join(filter(None, remarks))]


def _test_predictions(run: Run, store: Store) -> dict[int, list[str]]:
    """By the graph's row. Nothing for a run that lacks them, such as an exported one."""
    found = store.find(run.job, run.reading)
    saved = load(found[0].with_suffix(".predictions.pt")) if found else None
    if not saved or run.reading.name not in saved:
        return {}
    data = run.job.load_data()
    cells = _cells(saved[run.reading.name]["test"], data)
    return dict(zip(data.test.fields["row"].tolist(), cells, strict=True))


def _cells(values: Tensor, data: Dataset) -> list[list[str]]:
    """The probability of the positive class or of each label, a measurement, or one of several classes."""
    if isinstance(data.task, Classification):
        if data.task.outputs > 2:
            return [[data.class_names[k]] for k in values.argmax(1).tolist()]
        values = values[:, 1:]
    return [[f"{value:.6g}" for value in row] for row in values.tolist()]
