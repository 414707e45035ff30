"""A trained model or pool, rebuilt from a run's folder without its data."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...baselines import SubgraphMethod
from ...baselines.pools import Average, Member, Predictor, TrainedPool
from ...baselines.settings import settings_class
from ...datasets import Classification, GraphSet, InputError, Problem
from ...datasets.own_graphs import pack
from ...datasets.tasks import TASKS
from .. import plugins
from ..evaluation import BATCH_SIZE
from ..job import MEAN_MEMBER, SINGLE, Recipe
from ..profiles import DEFAULT_OUT
from ..records import Record, all_records, find_reusable
from ..tensor_files import load

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    name: str
    predictor: Predictor
    members: tuple[Member, ...]  # all that were trained, chosen or not
    problem: Problem
    classes: tuple[str, ...]
    device: str

    @property
    def scores_edges(self) -> bool:
        return isinstance(self.members[0].model, SubgraphMethod)

    @torch.no_grad()
    def predict(self, graphs: Any) -> tuple[Tensor, Tensor | None]:
        """For a list of PyG graphs: probabilities [graphs, classes] and, for a pool, the disagreement [graphs].

        That is the standard deviation, over all members, of the probability of the predicted class. Other tasks
        give a probability or a number for each label, and the mean of those deviations.
        """
        parts, spreads = [], []
        for batch in self._batches(graphs):
            parts.append(values := self.predictor(batch).values)
            if len(self.members) > 1:
                deviations = torch.stack([member(batch).values for member in self.members]).std(0, correction=0)
                if isinstance(self.problem.task, Classification):
                    deviations = deviations.gather(1, values.argmax(1, keepdim=True))
                spreads.append(deviations.mean(1))
        return torch.cat(parts).cpu(), torch.cat(spreads).cpu() if spreads else None

    @torch.no_grad()
    def edge_weights(self, graphs: Any) -> Tensor:
        """σ of the edge scores: [edges, 1], or for a pool [edges, 1 + members] with its own weight first.

        A vote has no scores of its own, so it gets the mean of its voters'.
        """
        parts = []
        for batch in self._batches(graphs):
            each: list[Any] = [member(batch).edge_scores for member in self.members]
            joint = self.predictor(batch).edge_scores
            if joint is None:
                joint = torch.stack([each[member.index] for member in self.predictor.members]).mean(0)
            parts.append(torch.stack([joint, *each] if len(each) > 1 else [joint], 1).sigmoid())
        return torch.cat(parts).cpu()

    def _batches(self, graphs: Any) -> Iterable[Any]:
        packed = graphs if isinstance(graphs, GraphSet) else pack(graphs, "the list", labelled=False)
        fields, inputs = packed.fields, self.members[0].model.inputs
        found = fields["x"].size(1), fields["edge_attr"].size(1) if "edge_attr" in fields else 0
        wanted = self.problem.node_features, self.problem.edge_features
        if found != wanted or not fields.keys() >= set(inputs):
            raise InputError(
                f"{self.name} reads {wanted} node and edge features{''.join(f' and a {name}' for name in inputs)}, "
                f"but these graphs have {found}. Give it graphs of the kind that it was trained on."
            )
        return packed.only(*inputs).to(self.device).batches(BATCH_SIZE)


def load_model(
    method: str, out: str | Path = DEFAULT_OUT, dataset: str | None = None, seed: int | None = None, device: str = "cpu"
) -> Model:
    """The row `method` of the run in `out`: by default its lowest seed, and of several settings the latest trained."""
    plugins.load()
    recipe = Recipe.named(method)
    if recipe.readout == MEAN_MEMBER:
        raise InputError(f"{method!r} is a mean of scores, and predicts nothing. Try {recipe.trainer.name}+ens.")
    return rebuild(recipe, *_choose(recipe, Path(out), dataset, seed), device)


def rebuild(recipe: Recipe, path: Path, record: Record, device: str) -> Model:
    if (procedure := record.get("procedure", "splits")) != "splits":
        raise InputError(f"{path.name} is a run of the {procedure} procedure, which labels no graph. Choose another.")
    weights, reading = (load(path.with_suffix(suffix)) for suffix in (".weights.pt", ".readouts.pt"))
    stale = record["versions"] | recipe.trainer.versions != record["versions"]
    if not weights or not reading or stale or (recipe.trainer.pooled and recipe.readout not in reading["readouts"]):
        raise InputError(
            f"{path} lacks the weights or read-outs of today's {recipe.name}. Delete it and run its table again."
        )

    kind, task = reading["task"]
    problem = Problem(task=TASKS[kind](**task), **reading["problem"])
    settings = settings_class(recipe.trainer.method)(**reading["settings"])

    def member(index: int, state: dict[str, Tensor]) -> Member:
        model = recipe.trainer.method(settings, problem).to(device)
        model.load_state_dict(state)
        return Member(index, model)

    members = tuple(member(index, state) for index, state in enumerate(weights["trained"]["weights"]))
    predictor: Predictor = members[0]
    if recipe.readout != SINGLE:
        saved = reading["readouts"][recipe.readout]
        merits = iter(saved["merits"])  # told the same validation scores, a read-out makes the same choices
        predictor = recipe.trainer.readouts[recipe.readout].target(
            TrainedPool(members, lambda _: next(merits), _no_data)
        )
        if isinstance(predictor, Average) and saved["averaged"]:
            vars(predictor)["averaged"] = member(-1, saved["averaged"])
    name = f"{recipe.name} on {record['dataset']['name']}, seed {record['seed']}"
    log.info("Using %s, trained for %d epochs (%s).", name, len(record["members"][0]["curve"]), path.name)
    return Model(name, predictor, members, problem, reading["classes"], device)


def _no_data() -> Any:
    raise InputError("This read-out needs the training graphs to predict. Choose another, such as +ens or +wa.")


def _choose(recipe: Recipe, out: Path, dataset: str | None, seed: int | None) -> tuple[Path, Record]:
    every = [found for found in all_records(find_reusable(str(out))) if recipe.readout in found[1]["readouts"]]
    own = [found for found in every if found[1]["trainer"] == recipe.trainer.name]
    wanted = dataset and Path(dataset).name.partition("@")[0].lower()
    matching = [(p, r) for p, r in own if wanted in (None, r["dataset"]["name"]) and seed in (None, r["seed"])]
    if not matching:
        held = ", ".join(
            sorted({f"{r['trainer']} on {r['dataset']['name']} (seed {r['seed']})" for _, r in own or every})
        )
        raise InputError(
            f"{out} has no such run of {recipe.name}. Train it first; it has: {held or 'nothing like it'}."
        )
    if len(names := sorted({record["dataset"]["name"] for _, record in matching})) > 1:
        raise InputError(f"{recipe.name} was trained on {', '.join(names)}. Choose one with --dataset.")
    # Seed 0 comes last, since it holds the trials of --tune.
    return min(matching, key=lambda found: (not found[1]["seed"], found[1]["seed"], -found[0].stat().st_mtime))
