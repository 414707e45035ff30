"""From trained weights to the scores of the read-outs. The only code that touches a test split."""

from collections.abc import Callable, Iterable
from functools import cache
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ....baselines.pools import Average, Member, Predictor, TrainedPool
from ....datasets import Dataset, GraphSet
from ....datasets.core.groups import by_environment, worst_group
from ...planning.job import MEAN_MEMBER, SINGLE
from ...planning.measures import TRAINING_SAMPLE
from ...planning.reading import CHOOSING_SPLIT, Reading, Rule
from ...scoring.cutoffs import best_cutoff, confusion
from ...scoring.evaluation import EvaluationSet
from ...scoring.subgraphs import TrueSubgraphs
from ..data import TrainingData
from ..selection import Weights, weights_of
from .routine import Scored

DEFAULT_RATIO = 0.25  # for the subgraph measures, where neither the method nor the data set has an r


class Splits:
    """What a job is scored on. For a trial of a search, that is no test split."""

    def __init__(self, training_data: TrainingData, data: Dataset, with_test: bool) -> None:
        job = training_data.job
        self.training_data, self.classes, self.test = training_data, data.class_names, data.test if with_test else None
        further = {"train": data.sample(data.train, TRAINING_SAMPLE), **(data.tests if with_test else {})}
        self.sets = training_data.validations | {
            name: EvaluationSet(graphs, data.task, training_data.device, job.model_spec.method.inputs)
            for name, graphs in further.items()
        }
        self.tests = list(data.tests) if with_test else []
        self.groups = (job.source.groups or by_environment(data)) if with_test else None
        self.truth = None
        if self.test is not None and "edge_gt" in self.test.fields:
            ratio = job.settings.get("ratio") or job.source.settings.get("ratio", DEFAULT_RATIO)
            self.truth = TrueSubgraphs(self.test, ratio)

    def chance(self) -> dict[str, tuple[float, float]]:
        """What guessing may score on the training sample and on the validation splits."""
        ranges = {name: split.task.chance(split.y) for name, split in self.sets.items() if name not in self.tests}
        return {name: scores for name, scores in ranges.items() if scores}


class Scorer:
    """The members that one selection rule kept of a job."""

    def __init__(self, splits: Splits, weights: list[Weights], rule: Rule) -> None:
        self.splits, self.rule, self.training_data = splits, rule, splits.training_data
        self.job, self.task = self.training_data.job, self.training_data.problem.task
        self.members = tuple(Member(index, self.training_data.new_model()) for index in range(len(weights)))
        for member, state in zip(self.members, weights, strict=True):
            member.model.load_state_dict(state)
        self.choosing = CHOOSING_SPLIT[rule]
        self.predict = cache(lambda predictor, split: splits.sets[split].predict(predictor))
        self.score = cache(self._score)
        self.assess = cache(self._assess)

    def read(self, readouts: Iterable[str], scored: Scored) -> None:
        """Add these read-outs to `scored`."""
        for readout in readouts:
            name = Reading(readout, self.rule).name
            if readout == MEAN_MEMBER:
                each = self.member_scores()
                scored.readouts[name] = {
                    key: fmean(member[key] for member in each) for key in each[0]
                } | self._overlap()
                continue
            if readout == SINGLE:
                predictor: Predictor = self.members[0]
                about: dict[str, Any] = {}
            else:
                entry = self.job.model_spec.readouts[readout]
                torch.manual_seed(self.job.stream("read-out", readout))
                predictor, scored.replays[name] = self._choose(entry.target)
                chosen = [member.index for member in predictor.members]
                about = {"version": entry.version, "members": chosen, "kept": len(chosen)}
            scored.readouts[name] = about | self.assess(predictor)
            scored.predictions[name] = {split: self.predict(predictor, split).values for split in self.splits.tests}
            if self.splits.tests and (details := self._details(predictor)):
                scored.details[name] = details

    def member_scores(self) -> list[dict[str, float]]:
        """Each member's scores by itself."""
        return [self.assess(member) for member in self.members]

    @torch.no_grad()
    def traits_by_base(self) -> dict[str, dict[str, float]]:
        """The mean of a single model's traits over the test graphs of each shape that the data set declares."""
        test = self.splits.test
        if test is None or self.job.model_spec.pooled:
            return {}
        shapes = {
            name: among
            for field, names in self.job.source.shapes.items()
            for number, name in enumerate(names)
            if (among := test.fields[field] == number).any()
        }
        if not shapes:
            return {}
        parts = [self.members[0].model.traits(batch) for batch in self.splits.sets["test"].batches]
        traits = {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}
        return {
            name: {shape: float(values[among].mean()) for shape, among in shapes.items()}
            for name, values in traits.items()
        }

    def _choose(self, read: Callable[[TrainedPool], Predictor]) -> tuple[Predictor, dict[str, Any]]:
        """Also gives what rebuilds the choice without the data."""
        train, merits = self.training_data.train, []
        order = self.training_data.order(len(train), "statistics")

        def merit(predictor: Predictor) -> float:
            merits.append(self.task.merit(self.score(predictor, self.choosing)))
            return merits[-1]

        chosen = read(TrainedPool(self.members, merit, lambda: train.batches(self.job.settings["batch_size"], order)))
        averaged = None
        if isinstance(chosen, Average) and len(chosen.members) > 1:
            averaged = weights_of(chosen.averaged.model)
        return chosen, {"merits": merits, "averaged": averaged}

    def _answers(self, predictor: Predictor, split: str) -> tuple[Tensor, Tensor]:
        return self.predict(predictor, split).values, self.splits.sets[split].y

    def _score(self, predictor: Predictor, split: str) -> float:
        return self.task.score(*self._answers(predictor, split))

    def _assess(self, predictor: Predictor) -> dict[str, float]:
        scores = {name: self.score(predictor, name) for name in ("val", *self.splits.tests)}
        if self.splits.test is not None:
            scores |= self._test_measures(predictor, self.splits.test)
        values, y = self._answers(predictor, self.choosing)
        return scores | {
            self.choosing: self.score(predictor, self.choosing),
            "val_loss": float(self.task.loss(self.task.logits_of(values), y)),
            "train": self.score(predictor, "train"),
            "parameters": parameters_of(predictor),
        }

    def _test_measures(self, predictor: Predictor, test: GraphSet) -> dict[str, float]:
        prediction, splits = self.predict(predictor, "test"), self.splits
        scores = self.task.other_scores(prediction.values, test.y)
        if splits.truth and prediction.edge_scores is not None:
            scores |= splits.truth.measure(prediction.edge_scores)
        if splits.groups and (worst := worst_group(prediction.values, test, self.task, splits.groups)) is not None:
            scores["worst_group"] = worst
        return scores | {"inference_seconds": splits.sets["test"].time(predictor)}

    def _details(self, predictor: Predictor) -> dict[str, Any]:
        """Each label's own test scores, and each cut-off, chosen on validation, with its confusion matrix on test."""
        task, classes, on_test = self.task, self.splits.classes, self._answers(predictor, "test")
        cutoffs = [best_cutoff(*answers) for answers in task.answers(*self._answers(predictor, self.choosing))]
        details = {
            "by_label": {classes[k]: scores for k, scores in task.scores_by_label(*on_test).items()},
            "cutoffs": [
                {"label": label, "cutoff": cutoff, **confusion(*answers, cutoff)}
                for label, cutoff, answers in zip(
                    classes[-len(cutoffs) :], cutoffs, task.answers(*on_test), strict=False
                )
            ],
        }
        return {name: part for name, part in details.items() if part}

    def _overlap(self) -> dict[str, float]:
        if self.splits.truth is None:
            return {}
        found = [self.predict(member, "test").edge_scores for member in self.members]
        scores = [edges for edges in found if edges is not None]
        return self.splits.truth.overlap(scores) if len(scores) > 1 else {}


def parameters_of(predictor: Predictor) -> int:
    """Of the models that it predicts with. An average of weights is one model."""
    members = predictor.members[:1] if isinstance(predictor, Average) else predictor.members
    return sum(parameter.numel() for member in members for parameter in member.model.parameters())
