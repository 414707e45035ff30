"""From trained weights to the scores of every read-out. The only code that touches a test split."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from ....baselines.pools import Average, Member, Predictor, TrainedPool
from ....datasets import Dataset
from ...planning.job import MEAN_MEMBER, SINGLE
from ...scoring.cutoffs import best_cutoff, confusion
from ...scoring.evaluation import EvaluationSet
from ...scoring.subgraphs import TrueSubgraphs
from ..loop import TrainingData

DEFAULT_RATIO = 0.25  # for the subgraph measures, where neither the method nor the data set has an r


class Scorer:
    """A job's trained members, and the splits that their read-outs are chosen and scored on."""

    def __init__(self, training_data: TrainingData, data: Dataset, weights: list[dict[str, Tensor]]) -> None:
        self.training_data, self.task, self.classes = training_data, data.task, data.class_names
        job = training_data.job
        self.members = tuple(Member(index, training_data.new_model()) for index in range(len(weights)))
        for member, state in zip(self.members, weights, strict=True):
            member.model.load_state_dict(state)
        self.tests = {
            name: EvaluationSet(graphs, data.task, training_data.device, job.model_spec.method.inputs)
            for name, graphs in data.tests.items()
        }
        ratio = job.settings.get("ratio") or job.source.settings.get("ratio", DEFAULT_RATIO)
        self.truth = TrueSubgraphs(data.test, ratio) if "edge_gt" in data.test.fields else None
        self.on_validation = cache(lambda predictor: training_data.val.predict(predictor).values)
        self.validate = cache(lambda predictor: data.task.score(self.on_validation(predictor), data.val.y))
        self.assess = cache(self._assess)
        self.data = data
        self.details: dict[str, dict[str, Any]] = {}  # by read-out: what is recorded beyond its scores
        self._replays: dict[str, dict[str, Any]] = {}

    def member_scores(self) -> list[dict[str, float]]:
        """Each member's scores by itself."""
        return [self.assess(member)[0] for member in self.members]

    def read_all(self) -> tuple[dict[str, dict[str, Any]], dict[str, dict[str, Tensor]]]:
        """By read-out: what the record holds, and the predictions for each test split."""
        job = self.training_data.job
        results: dict[str, dict[str, Any]] = {}
        predictions = {}
        if not job.model_spec.pooled:
            results[SINGLE], predictions[SINGLE] = self.assess(self.members[0])
            self.details[SINGLE] = self._details(self.members[0])
            return results, predictions
        for name, entry in job.model_spec.readouts.items():
            torch.manual_seed(job.stream("read-out", name))
            predictor = self._choose(name, entry.target)
            scores, predictions[name] = self.assess(predictor)
            self.details[name] = self._details(predictor)
            chosen = [member.index for member in predictor.members]
            results[name] = {"version": entry.version, "members": chosen, "kept": len(chosen), **scores}
        each = self.member_scores()
        results[MEAN_MEMBER] = {key: fmean(member[key] for member in each) for key in each[0]} | self._overlap()
        return results, predictions

    @torch.no_grad()
    def traits_by_base(self) -> dict[str, dict[str, float]]:
        """The mean of a single model's traits over the test graphs of each group that the data set declares."""
        job, fields = self.training_data.job, self.data.test.fields
        groups = {
            name: among
            for field, names in job.source.groups.items()
            for number, name in enumerate(names)
            if (among := fields[field] == number).any()
        }
        if not groups or job.model_spec.pooled:
            return {}
        parts = [self.members[0].model.traits(batch) for batch in self.tests["test"].batches]
        traits = {name: torch.cat([part[name] for part in parts]).cpu() for name in parts[0]}
        return {
            name: {group: float(values[among].mean()) for group, among in groups.items()}
            for name, values in traits.items()
        }

    def for_predicting(self) -> dict[str, Any]:
        """What, with the weights, rebuilds every read-out without the data. Call it after `read_all`."""
        job, problem = self.training_data.job, asdict(self.training_data.problem)
        task = type(self.task).__name__, problem.pop("task")
        return {
            "settings": job.settings,
            "problem": problem,
            "task": task,
            "classes": self.classes,
            "readouts": self._replays,
            "standardised": self.data.standardised,
            "fingerprints": self.data.train.fields.get("fingerprint"),
        }

    def _choose(self, name: str, read: Callable[[TrainedPool], Predictor]) -> Predictor:
        training_data, merits = self.training_data, []
        order = training_data.order(len(training_data.train), "statistics")

        def merit(predictor: Predictor) -> float:
            merits.append(self.task.merit(self.validate(predictor)))
            return merits[-1]

        chosen = read(
            TrainedPool(
                self.members,
                merit,
                lambda: training_data.train.batches(training_data.job.settings["batch_size"], order),
            )
        )
        averaged = (
            chosen.averaged.model.state_dict() if isinstance(chosen, Average) and len(chosen.members) > 1 else None
        )
        self._replays[name] = {"merits": merits, "averaged": averaged}
        return chosen

    def _assess(self, predictor: Predictor) -> tuple[dict[str, float], dict[str, Tensor]]:
        scores = {"val": self.validate(predictor)}
        predictions = {name: split.predict(predictor) for name, split in self.tests.items()}
        scores |= {name: self.task.score(predictions[name].values, split.y) for name, split in self.tests.items()}
        scores |= self.task.other_scores(predictions["test"].values, self.tests["test"].y)
        if self.truth and (edge_scores := predictions["test"].edge_scores) is not None:
            scores |= self.truth.measure(edge_scores)
        scores["inference_seconds"] = self.tests["test"].time(predictor)
        return scores, {name: prediction.values for name, prediction in predictions.items()}

    def _details(self, predictor: Predictor) -> dict[str, Any]:
        """Each label's own test scores, and each cut-off, chosen on validation, with its confusion matrix on test."""
        task, on_test = self.task, (self.assess(predictor)[1]["test"], self.data.test.y)
        cutoffs = [best_cutoff(*answers) for answers in task.answers(self.on_validation(predictor), self.data.val.y)]
        details = {
            "by_label": {self.classes[k]: scores for k, scores in task.scores_by_label(*on_test).items()},
            "cutoffs": [
                {"label": label, "cutoff": cutoff, **confusion(*answers, cutoff)}
                for label, cutoff, answers in zip(
                    self.classes[-len(cutoffs) :], cutoffs, task.answers(*on_test), strict=False
                )
            ],
        }
        return {name: part for name, part in details.items() if part}

    def _overlap(self) -> dict[str, float]:
        found = [self.tests["test"].predict(member).edge_scores for member in self.members]
        scores = [edges for edges in found if edges is not None]
        return self.truth.overlap(scores) if self.truth and len(scores) > 1 else {}
