"""How a job is trained and scored. Its data set names one of these."""

from . import links, splits, svm
from .procedure import Procedure, Scored

PROCEDURES: dict[str, Procedure] = {"splits": splits, "svm": svm, "links": links}

__all__ = ["PROCEDURES", "Procedure", "Scored"]
