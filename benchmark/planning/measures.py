"""What a table can show of a run. Each is a key of a read-out in a record."""

from dataclasses import dataclass

from ...datasets.core.catalogue import FURTHER_SPLITS
from ...datasets.core.errors import unknown


@dataclass(frozen=True)
class Measure:
    """A number that a table can show, with the words for its caption."""

    description: str
    ranked: bool = True  # whether one value is better than another
    of_task: bool = False  # whether it is the task's metric, which says which way is better
    is_error: bool = False  # whether less is better


MEASURES = {
    "test": Measure("Test score", of_task=True),
    "val": Measure("Validation score", of_task=True),
    "pr_auc": Measure("PR-AUC (average precision, %) of the positive class on the test split"),
    "mae": Measure("Mean absolute error on the test split, in the labels' unit; lower is better", is_error=True),
    "r2": Measure("R² on the test split, where 1 is perfect and 0 is as good as the test labels' mean"),
    "kept": Measure("Members kept by the read-out", ranked=False),
    "edge_auc": Measure("ROC-AUC (%) of the edge scores against the true edges, over all test edges"),
    "edge_precision": Measure("Precision (%) among each test graph's k best edges, k being its number of true edges"),
    "both_motifs": Measure(
        "Test graphs (%) whose top-r subgraph holds more than half the edges of both motifs. A larger r holds more, "
        "and GALA's default of 1 keeps every edge",
        ranked=False,
    ),
    "one_motif": Measure(
        "Test graphs (%) whose top-r subgraph holds more than half the edges of just one of two motifs", ranked=False
    ),
    "overlap": Measure("Overlap (Jaccard, %) of two members' top-r subgraphs, the mean over pairs", ranked=False),
    "true_overlap": Measure("The same overlap (Jaccard, %) among the true edges alone", ranked=False),
}


def find_measure(name: str) -> Measure:
    """One of `MEASURES`, or the score on a further test split that a data set has registered."""
    if name in FURTHER_SPLITS:
        return Measure(f"Score on {FURTHER_SPLITS[name]}", of_task=True)
    if name not in MEASURES:
        raise unknown("measure", name, [*MEASURES, *FURTHER_SPLITS])
    return MEASURES[name]
