"""The procedure of You et al. 2020: pretrain on all graphs without labels, then cross-validate an SVM on them."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import torch
from numpy.typing import NDArray

from ....datasets import Dataset
from ...clock import clock
from ...planning.job import SINGLE, Job
from ...scoring.evaluation import require_finite
from ..data import TrainingData
from ..loop import start
from ..selection import weights_of
from ..status import OnProgress
from ..trainer import Results, Trained
from .routine import CheckpointsOf, Forecast, Scored, Wanted
from .timing import forecast_training

FOLDS, INNER_FOLDS = 10, 5
PENALTIES = [10.0**power for power in range(-3, 4)]


def train(
    jobs: Sequence[Job], data: Dataset, device: str, checkpoints_of: CheckpointsOf, on_progress: OnProgress
) -> Iterator[Results]:
    """Only the method's `prepare` runs, and every label that it sees is 0."""
    for job in jobs:
        training_data, checkpoints = TrainingData(job, data, device), checkpoints_of(job)
        training_data.train = training_data.train.with_fields(y=torch.zeros_like(training_data.train.y))
        (model,) = start(training_data, checkpoints).team.members
        yield [(job, Trained([weights_of(model)], [{"curve": []}], checkpoints.seconds))]


def forecast(jobs: Sequence[Job], data: Dataset, device: str, wanted: Wanted) -> Forecast:
    """The SVM is left out."""
    return forecast_training(jobs, data, device, with_epochs=False)


def score(job: Job, data: Dataset, device: str, trained: Trained, wanted: Wanted) -> Scored:
    """Embed all graphs with the frozen model, and cross-validate an SVM on them."""
    model, graphs = TrainingData(job, data, device).new_model(), data.train.only().to(device)
    model.load_state_dict(trained.weights[0])
    began = clock(device)
    embeddings = require_finite(model.apply_to(graphs).embedding.cpu())
    seconds = 1000 * (clock(device) - began) / len(graphs)
    scores = cross_validate(embeddings.numpy(), data.train.y.numpy(), job.stream("folds") % 2**32, wanted.with_test)
    scores["inference_seconds"] = seconds
    scores["parameters"] = sum(parameter.numel() for parameter in model.parameters())
    return Scored({SINGLE: scores}, {SINGLE: {"embeddings": embeddings}}, members=[scores])


def cross_validate(x: NDArray[Any], y: NDArray[Any], seed: int, with_test: bool = True) -> dict[str, float]:
    """Accuracy on ten stratified folds is `test`. Five inner folds choose C, and their best accuracy is `val`."""
    from sklearn import model_selection
    from sklearn.svm import SVC

    search = model_selection.GridSearchCV(SVC(), {"C": PENALTIES}, cv=INNER_FOLDS, error_score="raise")
    folds = model_selection.StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    inner, outer = [], []
    for seen, held_out in folds.split(x, y):
        inner.append(search.fit(x[seen], y[seen]).best_score_)
        if with_test:
            outer.append(search.score(x[held_out], y[held_out]))
    return {"val": 100 * fmean(inner)} | ({"test": 100 * fmean(outer)} if with_test else {})
