"""The ways in which a data set can be trained on and scored, and what each of them allows."""

from dataclasses import dataclass
from typing import Literal

ProcedureName = Literal["splits", "svm", "links"]


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """What the rest of sugarbench must know of a procedure. Its training code is in benchmark/training/procedures."""

    refusal: str  # why another method cannot follow it; {able} stands for the methods that can
    takes_pools: bool = False
    stacks: bool = False  # whether several jobs can be trained as one
    selects_by_validation: bool = True
    labels_graphs: bool = False  # whether its models serve `predict`
    has_separate_graphs: bool = True  # and not snapshots of one graph
    caption: str = ""  # {columns} stands for the data sets that follow it


PROCEDURES: dict[ProcedureName, Procedure] = {
    "splits": Procedure(
        refusal="it predicts links over time, and joins no table of graphs. Use --table dida",
        takes_pools=True,
        stacks=True,
        labels_graphs=True,
    ),
    "svm": Procedure(
        refusal="an SVM scores the embeddings of one model trained without labels. Use {able}, or drop the -svm",
        selects_by_validation=False,
        caption="Pretrained on all graphs without labels, with no epoch selected, and scored by a 10-fold SVM whose C "
        "is chosen by 5 inner folds: {columns}.",
    ),
    "links": Procedure(
        refusal="its links are predicted over time. Use --methods with one of {able}", has_separate_graphs=False
    ),
}
