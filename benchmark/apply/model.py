"""A trained model or pool, rebuilt from a run's folder without its data."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ...baselines import SubgraphMethod
from ...baselines.core.registry import OPEN_NAMES
from ...baselines.core.settings import restored, settings_class
from ...baselines.pools import Average, Member, Predictor, TrainedPool
from ...datasets import Classification, GraphSet, InputError, Problem
from ...datasets.core.procedure import PROCEDURES
from ...datasets.core.tasks import TASKS
from ...datasets.user.pyg_graphs import pack
from ..planning.job import SINGLE, RowSpec
from ..planning.profiles import DEFAULT_OUT
from ..planning.reading import Reading, Rule
from ..plugins import load as load_plugins
from ..records import first_release
from ..records.freshness import changed_code
from ..records.record import Record
from ..records.sharing import find_reusable
from ..records.tensor_files import load
from ..scoring.evaluation import BATCH_SIZE, require_finite
from ..training.trainer import Trained
from .candidates import label_rule
from .choice import choose

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    """A trained model or pool that answers for new graphs. `load_model` gives one."""

    name: str
    predictor: Predictor
    members: tuple[Member, ...]  # all that were trained, chosen or not
    problem: Problem
    classes: tuple[str, ...]
    device: str
    cutoffs: Sequence[Mapping[str, Any]] = ()  # for each yes-or-no label, with its confusion matrix on the test split
    standardised: bool = False  # whether its training molecules were
    fingerprints: Tensor | None = None  # of those molecules

    @property
    def scores_edges(self) -> bool:
        """Whether `edge_weights` applies."""
        return isinstance(self.members[0].model, SubgraphMethod)

    def decide(self, probabilities: Tensor) -> Tensor:
        """Class numbers [graphs] or, for several labels, yes or no [graphs, labels], by the cut-offs if it has any."""
        cutoffs = torch.tensor([each["cutoff"] for each in self.cutoffs] or [0.5], dtype=torch.float64)
        if not isinstance(self.problem.task, Classification):
            return probabilities >= cutoffs
        return (probabilities[:, 1:] >= cutoffs)[:, 0].long() if self.cutoffs else probabilities.argmax(1)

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
        return require_finite(torch.cat(parts).cpu()), torch.cat(spreads).cpu() if spreads else None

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
        return require_finite(torch.cat(parts).cpu())

    def _batches(self, graphs: Any) -> Iterable[Any]:
        packed = graphs if isinstance(graphs, GraphSet) else pack(graphs, "the list", *self.members[0].model.inputs)
        fields, inputs = packed.fields, self.members[0].model.inputs
        found, wanted = packed.widths, (self.problem.node_features, self.problem.edge_features)
        if found != wanted or not fields.keys() >= set(inputs):
            raise InputError(
                f"{self.name} reads {wanted} node and edge features{''.join(f' and a {name}' for name in inputs)}, "
                f"but these graphs have {found}. Give it graphs of the kind that it was trained on."
            )
        return packed.only(*inputs).to(self.device).batches(BATCH_SIZE)


def load_model(
    method: str | None = None,
    out: str | Path = DEFAULT_OUT,
    dataset: str | None = None,
    seed: int | None = None,
    device: str = "cpu",
    plugins: Sequence[str | Path] | str | Path = (),
    explains: bool = False,
) -> Model:
    """A model of the last table made in `out`. Where several could be meant, the `InputError` lists them.

    Args:
        method: a row, or a name that `sugarbench models` lists. By default it is the row that validates best.
        dataset: what it was trained on, if the table has several columns.
        seed: by default the row's lowest.
        plugins: the files that register its method, layer or read-out.
        explains: whether a default `method` must be one that gives edge weights.
    """
    load_plugins(map(Path, [plugins] if isinstance(plugins, str | Path) else plugins))
    row_spec, rule, path, record, reason = choose(find_reusable(str(out)), method, dataset, seed, explains)
    model = rebuild(row_spec, rule, path, record, device)
    # As warnings, so that a program that has not set up logging shows them too.
    if reason:
        log.warning("%s", reason)
    log.warning("Using %s (%s). %s", model.name, path.name, _origin(record, rule, model))
    return model


def _origin(record: Record, rule: Rule, model: Model) -> str:
    sentences = [f"Labels: {labels}."] if (labels := label_rule(record)) else []
    used = [record.members[member.index] for member in model.predictor.members]
    if rule == "last":
        sentences.append("It has the weights of the last epoch.")
    elif any(True for _ in model.members[0].model.parameters()):
        epochs = ", ".join(str(member["id_epoch" if rule == "id" else "epoch"]) for member in used)
        kept = f"Its {len(used)} members kept the epochs" if len(used) > 1 else "It kept epoch"
        like = " on graphs like the training data" if rule == "id" else ""
        sentences.append(f"{kept} {epochs} of {len(used[0]['curve'])}, by validation{like}.")
    for each in model.cutoffs:
        sentences.append(
            f"\nThe cut-off for {each['label']!r} is {each['cutoff']:.4g}, chosen on validation. "
            f"Confusion matrix on the test split: {each['tp']} true and {each['fp']} false positives, "
            f"{each['tn']} true and {each['fn']} false negatives."
        )
    return " ".join(sentences)


def _require_same_code(row_spec: RowSpec, path: Path, record: Record) -> None:
    layer, versions = record.settings[0]["layer"], dict(record.versions)
    parts = row_spec.model_spec.parts(layer)
    if f"layer={layer}" in versions.keys() - {part.name for part in parts}:
        raise InputError(
            f"{path.name} was trained with the layer {layer!r}. Give the file that registers it to --plugin."
        )
    if row_spec.readout != SINGLE:
        parts.append(readout := row_spec.model_spec.readouts[row_spec.readout])
        versions[readout.name] = record.readouts[row_spec.readout]["version"]
    for part in parts:
        is_from_first_release = record.code is None and versions.get(part.name) == first_release.version(part)
        if versions.get(part.name) != part.version and not is_from_first_release:
            if part.name in OPEN_NAMES and not part.code and isinstance(versions.get(part.name), str):
                raise InputError(f"{path.name} was trained with another {part.name}. Give its file to --plugin.")
            change = changed_code(part.code, record)
            raise InputError(
                f"{path.name} does not fit today's {part.name}, since {change} changed after training. "
                "Undo the edit, or run its table again."
            )


def _saved(path: Path) -> dict[str, Any]:
    if (content := load(path)) is None:
        raise InputError(
            f"{path} is {'damaged' if path.exists() else 'missing, as in any export'}. "
            "Restore it, or delete the .json record beside it and run its table again without --reuse."
        )
    return content


def rebuild(row_spec: RowSpec, rule: Rule, path: Path, record: Record, device: str) -> Model:
    """The model of the record at `path`, from the weights beside it. Refuses if its code has changed since."""
    if not PROCEDURES[record.procedure].labels_graphs:
        raise InputError(
            f"{path.name} is a run of the {record.procedure} procedure, which labels no graph. Choose another."
        )
    _require_same_code(row_spec, path, record)
    weights, about = (_saved(path.with_suffix(suffix)) for suffix in (".weights.pt", ".readouts.pt"))

    kind, task = about["task"]
    problem = Problem(task=TASKS[kind](**task), **about["problem"])
    settings = restored(settings_class(row_spec.model_spec.method), about["settings"])

    def member(index: int, state: dict[str, Tensor]) -> Member:
        model = row_spec.model_spec.method(settings, problem).to(device)
        model.load_state_dict(state)
        return Member(index, model)

    reading = Reading(row_spec.readout, rule)
    members = tuple(member(index, state) for index, state in enumerate(Trained(**weights["trained"]).by_rule[rule]))
    predictor: Predictor = members[0]
    if row_spec.readout != SINGLE:
        saved = about["readouts"][reading.name]
        merits = iter(saved["merits"])  # told the same validation scores, a read-out makes the same choices
        predictor = row_spec.model_spec.readouts[row_spec.readout].target(
            TrainedPool(members, lambda _: next(merits), _no_data)
        )
        if isinstance(predictor, Average) and saved["averaged"]:
            vars(predictor)["averaged"] = member(-1, saved["averaged"])
    name = f"{row_spec.name} on {record.dataset_name}, seed {record.seed}"
    return Model(
        name=name,
        predictor=predictor,
        members=members,
        problem=problem,
        classes=about["classes"],
        device=device,
        cutoffs=record.details.get(reading.name, {}).get("cutoffs", ()),
        standardised=about.get("standardised", False),
        fingerprints=about.get("fingerprints"),
    )


def _no_data() -> Any:
    raise InputError("This read-out needs the training graphs to predict. Choose another, such as +ens or +wa.")
