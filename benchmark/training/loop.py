"""The one training loop. It steps any number of jobs together, each at its own place in its own epochs."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ...baselines import Method
from ...baselines.core.method import Losses
from ..scoring.evaluation import DivergedError, require_finite
from .checkpoints import Checkpoints
from .data import TrainingData
from .stacking.check import can_stack
from .stacking.engine import Stacked
from .status import OnProgress
from .team import Engine, OneByOne, Team
from .training import Training

# On a CPU, stacking only saves Python's share of a step. With wider layers that is small, and the stack's tensors
# are too large for the cache and for the allocator to keep.
CPU_MAX_WIDTH = 64


def start(data: TrainingData, checkpoints: Checkpoints | None = None) -> Training:
    """Build the model and let it prepare. The training is then ready for its first epoch, or the one after a break."""
    job, saved, helper_seconds = data.job, checkpoints or Checkpoints(None, data.device), list[float]()

    def fit(helper: Method, epochs: int) -> None:
        team, began = Team([helper.to(data.device)], data.train), saved.seconds
        _run_alone(Training(data, team, saved, f"helper{len(helper_seconds)}", range(epochs)))
        helper_seconds.append(saved.seconds - began)
        helper.eval()

    model = data.new_model()
    torch.manual_seed(job.stream("preparation"))
    train = model.prepare(data.train, fit)
    epochs, shared_epochs = job.settings["epochs"], job.pool_settings.get("shared_epochs", 0)
    if shared_epochs:
        together = Training(data, Team([model], train), saved, "shared", range(shared_epochs), epochs)
        _run_alone(together)
        together.thaw()
    torch.manual_seed(job.stream("pool"))
    training = Training(data, Team.of(model, train, data.new_pool()), saved, "main", range(shared_epochs, epochs))
    training.helper_seconds = sum(helper_seconds)
    saved.charge(0)
    return training


def _run_alone(training: Training) -> None:
    for error in run([training]).values():
        raise error


def engine_for(teams: Sequence[Team], may_stack: bool = True) -> Engine:
    """A stack, unless that does not pay or the method fails the check."""
    model, train = teams[0].members[0], teams[0].train
    is_one_model = len(teams) == len(teams[0].members) == 1
    is_too_wide = train.device.type == "cpu" and model.settings.width > CPU_MAX_WIDTH
    if may_stack and not is_one_model and not is_too_wide and can_stack(model, train):
        return Stacked(teams)
    return OneByOne(teams)


def run(
    trainings: Sequence[Training], on_progress: OnProgress = lambda epochs: None, may_stack: bool = True
) -> dict[Training, DivergedError]:
    """Train them all to their last epoch. One that diverges is returned, and the others go on without it."""
    diverged: dict[Training, DivergedError] = {}
    active = [training for training in trainings if not training.is_finished]
    beginning, engine = active, None
    while active:
        if engine is None:
            engine = engine_for([training.team for training in active], may_stack)
            models = sum(len(training.team.members) for training in active)
            for training in active:
                training.checkpoints.charge(len(training.team.members) / models)
        ended = until_an_epoch_ends(active, beginning, engine)
        diverged |= end_epochs(ended, engine)
        on_progress([each.last_epoch for each in ended if each.last_epoch and each not in diverged])

        leaving = [training for training in ended if training.is_finished or training in diverged]
        beginning = [training for training in ended if training not in leaving]
        if leaving:
            active, engine = [training for training in active if training not in leaving], None
        for training in leaving:
            training.checkpoints.charge(0 if training.stage == "main" else 1)
    return diverged


def step(trainings: Sequence[Training], engine: Engine) -> list[list[Losses]]:
    """One step of each. Returns their loss terms."""
    steps = [training.begin_step() for training in trainings]
    terms = engine.backward(steps)
    for training, taken, losses in zip(trainings, steps, terms, strict=True):
        training.end_step(taken, losses)
    return terms


def until_an_epoch_ends(active: Sequence[Training], beginning: Sequence[Training], engine: Engine) -> list[Training]:
    """Step all `active` ones, of which those `beginning` start an epoch. Returns those whose epoch is over."""
    for training in beginning:
        training.begin_epoch()
    if not active[0].has_parameters:
        return list(active)
    engine.refresh()
    for _ in range(min(training.steps_per_epoch - training.step for training in active)):
        step(active, engine)
    engine.refresh()
    return [training for training in active if training.step == training.steps_per_epoch]


def end_epochs(ended: Sequence[Training], engine: Engine) -> dict[Training, DivergedError]:
    """Validate them, and move them on to their next epoch. Returns those that have diverged."""
    splits = ended[0].data.validations if ended[0].stage == "main" else {}
    teams = [training.team for training in ended]
    predictions = {name: iter(engine.validate(split, teams)) for name, split in splits.items()}
    diverged = {}
    for training in ended:
        members = [{name: next(each) for name, each in predictions.items()} for _ in training.team.members]
        try:
            training.require_finite()
            scores = [
                {name: splits[name].task.score(require_finite(values), splits[name].y) for name, values in each.items()}
                for each in members
            ]
        except DivergedError as error:
            diverged[training] = error
        else:
            training.end_epoch(scores if splits else [])
    return diverged
