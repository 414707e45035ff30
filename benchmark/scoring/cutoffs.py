"""Turning probabilities into yes or no. A model that ranks well may still put every graph on one side of 0.5."""

import numpy as np
from torch import Tensor


def best_cutoff(probabilities: Tensor, is_positive: Tensor) -> float:
    """The one with the highest sensitivity + specificity (Youden 1950), midway between two probabilities.

    Of several equally good ones it is the middle one. Where nothing can be told apart, it is 0.5.
    """
    values, truth = probabilities.double().numpy(), is_positive.numpy()
    distinct = np.unique(values)
    if len(distinct) < 2 or truth.all() or not truth.any():
        return 0.5
    cutoffs = (distinct[:-1] + distinct[1:]) / 2
    positives, negatives = np.sort(values[truth]), np.sort(values[~truth])
    # Specificity − (1 − sensitivity), times both counts so that ties are exact.
    merits = negatives.searchsorted(cutoffs) * len(positives) - positives.searchsorted(cutoffs) * len(negatives)
    best = cutoffs[merits == merits.max()]
    return float(best[len(best) // 2])


def confusion(probabilities: Tensor, is_positive: Tensor, cutoff: float) -> dict[str, int]:
    """The counts of true and false positives and negatives at `cutoff`."""
    said = probabilities.double() >= cutoff
    cells = {"tp": said & is_positive, "fp": said & ~is_positive, "tn": ~said & ~is_positive, "fn": ~said & is_positive}
    return {name: int(among.sum()) for name, among in cells.items()}
