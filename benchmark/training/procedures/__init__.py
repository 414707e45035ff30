"""How a job is trained and scored. Its data set names one of these."""

from . import links, splits, svm
from .routine import Forecast, Routine, Scored, Wanted

ROUTINES: dict[str, Routine] = {"splits": splits, "svm": svm, "links": links}

__all__ = ["ROUTINES", "Forecast", "Routine", "Scored", "Wanted"]
