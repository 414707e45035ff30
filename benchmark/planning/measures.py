"""What a table can show of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...baselines.core import registry
from ...datasets.core.catalogue import FURTHER_SPLITS
from ...datasets.core.errors import InputError, unknown

TRAINING_SAMPLE = 1000
# The other columns of a table's results. The first ones begin its CSV file, and the last ones are not written to it.
FIRST_COLUMNS = ["method", "dataset", "seed", "profile", "val", "test", "seconds"]
FURTHER_COLUMNS = ["label", "metric", "select", "models", "key", "below_chance", "val_loss", "inference_seconds"]
INTERNAL = [
    "row",
    "column",
    "reused",
    "higher_is_better",
    "data_notes",
    "traits",
    "sample",
    "details",
    "graphs",
    "chance",
]


@dataclass(frozen=True)
class Measure:
    """A number that a table can show, with the words for its caption."""

    description: str
    ranked: bool = True  # whether one value is better than another
    of_task: bool = False  # whether it is the task's metric, which says which way is better
    is_error: bool = False  # whether less is better
    compute: Callable[..., Any] | None = None  # for a user's, which no record holds: from the test predictions
    is_for_every_row: bool = False  # unlike a measure of subgraphs, say


MEASURES = {
    "test": Measure("Test score", of_task=True),
    "val": Measure("Validation score", of_task=True),
    "id_val": Measure("Score on validation graphs that are drawn like the training data", of_task=True),
    "train": Measure(
        f"Score on a fixed sample of at most {TRAINING_SAMPLE:,} training graphs", of_task=True, is_for_every_row=True
    ),
    "worst_group": Measure("Score on the worst group of test graphs", of_task=True, is_for_every_row=True),
    "parameters": Measure("Parameters of the models that predict", ranked=False, is_for_every_row=True),
    "pr_auc": Measure("PR-AUC (average precision, %) of the positive class on the test split"),
    "mae": Measure("Mean absolute error on the test split, in the labels' unit; lower is better", is_error=True),
    "r2": Measure("R² on the test split, where 1 is perfect and 0 is as good as the test labels' mean"),
    "kept": Measure("Members kept by the read-out", ranked=False),
    "edge_auc": Measure("ROC-AUC (%) of the edge scores against the true edges, over all test edges"),
    "edge_precision": Measure("Precision (%) among each test graph's k best edges, k being its number of true edges"),
    "both_motifs": Measure(
        "Test graphs (%) whose top-r subgraph holds more than half the edges of both motifs (a larger r holds more, "
        "and GALA's default of 1 keeps every edge)",
        ranked=False,
    ),
    "one_motif": Measure(
        "Test graphs (%) whose top-r subgraph holds more than half the edges of just one of two motifs", ranked=False
    ),
    "overlap": Measure("Overlap (Jaccard, %) of two members' top-r subgraphs, the mean over pairs", ranked=False),
    "true_overlap": Measure("The same overlap (Jaccard, %) among the true edges alone", ranked=False),
}


def find_measure(name: str) -> Measure:
    """One of `MEASURES`, the score on a further test split that a data set has registered, or a user's measure."""
    registered = _registered()
    if name in registered:
        if name in (*MEASURES, *FURTHER_SPLITS, *FIRST_COLUMNS, *FURTHER_COLUMNS, *INTERNAL):
            raise InputError(f"The measure {name!r} has the name of a built-in column. Register it under another.")
        entry = registered[name]
        return Measure(entry.label, is_error=entry.is_error, compute=entry.target, is_for_every_row=True)
    if name in FURTHER_SPLITS:
        return Measure(f"Score on {FURTHER_SPLITS[name]}", of_task=True)
    if name not in MEASURES:
        raise unknown("measure", name, measure_names())
    return MEASURES[name]


def measure_names() -> list[str]:
    """What `--measures` takes."""
    return [*MEASURES, *FURTHER_SPLITS, *_registered()]


def _registered() -> dict[str, registry.Entry]:
    return {entry.name.removeprefix("measure="): entry for entry in registry.entries("measure")}
