"""What a table can show of a run. Each is a key of a read-out in a record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Measure:
    description: str
    ranked: bool = True  # whether the highest is the best


MEASURES = {
    "test": Measure("Test score (%)"),
    "val": Measure("Validation score (%)"),
    "iid_test": Measure("Score (%) on a test split without the shift"),
    "pr_auc": Measure("PR-AUC (average precision, %) of the positive class on the test split"),
    "kept": Measure("Members kept by the read-out", ranked=False),
    "edge_auc": Measure("ROC-AUC (%) of the edge scores against the true edges, over all test edges"),
    "edge_precision": Measure("Precision (%) among each test graph's k best edges, k being its number of true edges"),
    "both_motifs": Measure("Test graphs (%) whose top-r subgraph holds more than half the edges of both motifs"),
    "one_motif": Measure(
        "Test graphs (%) whose top-r subgraph holds more than half the edges of just one of two motifs", ranked=False
    ),
    "overlap": Measure("Overlap (Jaccard, %) of two members' top-r subgraphs, the mean over pairs", ranked=False),
    "true_overlap": Measure("The same overlap (Jaccard, %) among the true edges alone", ranked=False),
}
