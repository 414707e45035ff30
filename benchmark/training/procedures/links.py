"""Link prediction over time: the snapshots up to t predict the links of snapshot t + 1."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ....baselines import Progress
from ....baselines.core.method import total_loss
from ....baselines.dynamic.method import LinkMethod, LinkSettings, Pairs
from ....baselines.dynamic.network import History
from ....datasets import Dataset, GraphSet
from ....datasets.dynamic.series import Series, non_links
from ...clock import clock
from ...planning.job import SINGLE, Job
from ...planning.reading import Reading
from ...scoring import evaluation
from ..checkpoints import Checkpoints
from ..losses import LossLog
from ..selection import Selection
from ..status import EpochEnd, OnProgress
from ..trainer import Results, Trained
from ..training import require_finite
from .routine import CheckpointsOf, Forecast, Scored, Wanted

NEGATIVES_SEED = 0  # every run is scored on the same pairs, also where the data set stores none


class Timeline:
    """One split. The network is never given its last snapshot, which is only predicted."""

    def __init__(self, split: GraphSet, task: Any, device: str) -> None:
        series = Series.of(split)
        self.task, self.device, self.x = task, device, series.x[:-1].to(device)
        self.history = History([links.to(device) for links in series.links[:-1]], self.x.size(1))
        self.coming = {t - 1: series.links[t] for t in split.y.nonzero().flatten().tolist()}
        if series.pairs:
            self.fixed = [self._labelled({t: series.pairs[t + 1]}) for t in self.coming]
        else:
            self.fixed = [self._pairs([t], NEGATIVES_SEED + t) for t in self.coming]
        self.y = torch.cat([pairs.y for pairs in self.fixed]).cpu()

    def fresh_pairs(self, seed: int) -> Pairs:
        """All links that are to be predicted, with newly drawn pairs that are not linked."""
        return self._pairs(list(self.coming), seed)

    @torch.no_grad()
    def logits(self, model: LinkMethod) -> list[Tensor]:
        """The model's logits for each snapshot's fixed pairs."""
        z = model.eval()(self.x, self.history).invariant
        return [evaluation.require_finite(pairs.logits(z).cpu()) for pairs in self.fixed]

    def score(self, logits: list[Tensor]) -> float:
        """The mean over snapshots. ROC-AUC is taken of the logits, since their sigmoid ties many at 1."""
        return fmean(
            self.task.score(snapshot, pairs.y.cpu()) for snapshot, pairs in zip(logits, self.fixed, strict=True)
        )

    def _pairs(self, times: list[int], seed: int) -> Pairs:
        """The links that follow each time, and as many pairs that are not linked then."""
        generator, pairs = torch.Generator().manual_seed(seed), {}
        for t in times:
            links = self.coming[t]
            pairs[t] = links, non_links(links, links.size(1), self.x.size(1), self.task.first_side, generator)
        return self._labelled(pairs)

    def _labelled(self, pairs: Mapping[int, tuple[Tensor, Tensor]]) -> Pairs:
        """From the linked and the unlinked pairs that follow each time."""
        parts = []
        for t, (linked, unlinked) in pairs.items():
            for y, ends in enumerate((unlinked, linked)):
                parts.append(torch.cat([ends, ends.new_tensor([[t], [y]]).expand_as(ends)]))
        rows = torch.cat(parts, 1).to(self.device)
        return Pairs(rows[:2], rows[2], rows[3].float().unsqueeze(1))


def new_model(job: Job, data: Dataset, device: str) -> LinkMethod:
    """The job's link predictor with its seed's starting weights."""
    torch.manual_seed(job.stream("initialisation"))
    return job.model_spec.entry.target(job.method_settings, data.problem).to(device)


def train(
    jobs: Sequence[Job], data: Dataset, device: str, checkpoints_of: CheckpointsOf, on_progress: OnProgress
) -> Iterator[Results]:
    """One after the other."""
    for job in jobs:
        yield [(job, train_one(job, data, device, checkpoints_of(job), on_progress))]


def train_one(job: Job, data: Dataset, device: str, checkpoints: Checkpoints, on_progress: OnProgress) -> Trained:
    """One step per epoch on all training snapshots. The epoch with the best validation score is kept."""
    model = new_model(job, data, device)
    seen, val = (Timeline(split, data.task, device) for split in (data.train, data.val))
    settings = model.settings
    optimizer = torch.optim.Adam(model.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True)
    selection, log = Selection(data.task, [(settings.lr, settings.weight_decay)], settings.epochs), LossLog()
    parts = [model, optimizer, selection, log]
    for epoch in range(checkpoints.restore("main", parts) or 0, settings.epochs):
        progress = Progress(epoch, settings.epochs, epoch, settings.epochs)
        if out_of_patience(settings, epoch, selection.histories[0].get("epoch", 0)):
            selection.keep(0, model, "last")
            break
        torch.manual_seed(job.stream("main", epoch))
        if model.resets_optimizer(progress):
            optimizer.state.clear()
        optimizer.zero_grad()
        pairs = seen.fresh_pairs(job.stream("negatives", epoch))
        losses = model.train().loss(model(seen.x, seen.history), pairs, progress)
        total_loss(losses).backward()
        log.add(losses)
        optimizer.step()
        with torch.no_grad():
            model.after_step(progress)
        require_finite(log.end_epoch(epoch), [model], epoch)
        scores = {"val": val.score(val.logits(model))}
        selection.note(epoch, 0, model, scores)
        checkpoints.offer("main", epoch + 1, parts)
        on_progress([EpochEnd.of(job, epoch + 1, settings.epochs, [scores], log)])
    return Trained.of(selection, log, checkpoints.seconds)


def out_of_patience(settings: LinkSettings, done: int, best: int) -> bool:
    """Whether to stop after `done` epochs, the best of which was number `best`."""
    return best > 0 and done >= settings.least_epochs and done - best >= settings.patience


def score(job: Job, data: Dataset, device: str, trained: Trained, wanted: Wanted) -> Scored:
    """Score each rule's weights on the training links, on validation and, unless it is a trial, on each test split."""
    model, scored, tests = new_model(job, data, device), Scored(), data.tests if wanted.with_test else {}
    timelines = {name: Timeline(data.splits[name], data.task, device) for name in ("val", *tests, "train")}
    for rule, (weights,) in trained.by_rule.items():
        model.load_state_dict(weights)
        scores: dict[str, float] = {"parameters": sum(parameter.numel() for parameter in model.parameters())}
        predictions = {}
        for name, timeline in timelines.items():
            began = clock(device)
            logits = timeline.logits(model)
            predictions[name] = torch.cat(logits).sigmoid()
            if name == "test":
                scores["inference_seconds"] = 1000 * (clock(device) - began) / len(predictions[name])
            scores[name] = timeline.score(logits)
            if name == "val":
                scores["val_loss"] = float(data.task.loss(torch.cat(logits), timeline.y))
        reading = Reading(SINGLE, rule).name
        scored.readouts[reading] = scores
        scored.predictions[reading] = {name: predictions[name] for name in ("val", *tests)}
    scored.members = [scored.readouts[SINGLE]]
    scored.chance = {name: chance for name in ("train", "val") if (chance := data.task.chance(timelines[name].y))}
    return scored


def forecast(jobs: Sequence[Job], data: Dataset, device: str, wanted: Wanted) -> Forecast:
    """As if it never stopped early."""
    job, ends = jobs[0], list[float]()
    short = replace(job, settings=job.settings | {"epochs": 2})
    train_one(short, data, device, Checkpoints(None, device), lambda _: ends.append(time.perf_counter()))
    return Forecast((ends[1] - ends[0]) * job.settings["epochs"] if len(ends) > 1 else 0.0)
