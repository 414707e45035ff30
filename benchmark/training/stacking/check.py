"""Whether a method can be stacked is found by trying it, so that no method has to say."""

import copy
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from ....baselines import Method, Progress
from ....baselines.nn.layout import CannotStackError
from ....datasets import GraphSet
from ..team import Engine, OneByOne, Step, Team
from .blueprint import blueprint
from .engine import Stacked

GRAPHS = 6  # for each member
TOLERANCE, FLOOR = 2e-3, 1e-6  # as a share of a tensor's norm, and for a term that is 0 but for rounding
GRADIENT_TOLERANCE = 3e-2  # rounding switches a few of a wide network's ReLUs, which moves a gradient by up to 1%
ATTEMPTS = 3  # rounding may also change which edges are a graph's best

_verdicts: WeakKeyDictionary[type, dict[str, str | None]] = WeakKeyDictionary()


def can_stack(model: Method, train: GraphSet) -> bool:
    """Whether `obstacle` finds none."""
    return obstacle(model, train) is None


def obstacle(model: Method, train: GraphSet) -> str | None:
    """Why copies of `model` cannot run as one, or None if they can. The model itself is left as it is."""
    if not model.settings.fast:
        return "The setting fast is false."
    known = _verdicts.setdefault(type(model), {})
    try:
        case = f"{blueprint(model)} {model.settings} {train.device}"
        if case not in known:
            with torch.random.fork_rng(devices=[]):
                known[case] = _obstacle(model, train)
    except (CannotStackError, torch.OutOfMemoryError) as error:
        return str(error)
    return known[case]


def _obstacle(model: Method, train: GraphSet) -> str | None:
    if not any(True for _ in model.parameters()):
        return "It has no parameters."
    try:
        if any(_agrees(model, train, attempt) for attempt in range(ATTEMPTS)):
            return None
    except torch.OutOfMemoryError:  # which says nothing of the method, and is not remembered
        raise
    except CannotStackError as error:
        return str(error)
    except AttributeError as error:
        return f"Its forward pass may use weights that are not in sugarbench's own layers ({error})."
    except Exception as error:
        return f"Stacked, it fails with {type(error).__name__}: {error}"
    return "Stacked, it gives other results. Its forward pass may draw random numbers, or mix a batch's graphs."


def _agrees(model: Method, train: GraphSet, attempt: int) -> bool:
    """Whether two different copies get the same results stacked as apart, early and late in a training."""
    apart, together = _two_jobs(model, train), _two_jobs(model, train)
    stack, epochs = Stacked(together), model.settings.epochs
    ids = np.random.RandomState(attempt).randint(len(train), size=(3, 2, 1, GRAPHS))
    for graphs, epoch in zip(ids, (0, epochs // 2, epochs - 1), strict=True):
        steps = [Step(each, Progress(epoch, epochs, 1000 * epoch + 999, 1000 * epochs)) for each in graphs]
        values, gradients = _after_a_step(stack, together, steps)
        expected_values, expected_gradients = _after_a_step(OneByOne(apart), apart, steps)
        if not (_are_close(values, expected_values) and _are_close(gradients, expected_gradients, GRADIENT_TOLERANCE)):
            return False

    unseen = train.only(*model.inputs).select(ids[0, 0, 0])
    with torch.no_grad():
        expected = [team.members[0].eval()(unseen.batch(range(GRAPHS))).logits for team in apart]
        found = list(stack.logits(unseen))
        for parameter in together[1].members[0].parameters():
            parameter.fill_(torch.nan)  # which spreads through any mixing, however faint
        return _are_close(found, expected) and _are_close([stack.logits(unseen)[0]], expected[:1])


def _two_jobs(model: Method, train: GraphSet) -> list[Team]:
    teams = []
    for seed in range(2):
        teams.append(team := Team([copy.deepcopy(model).train()], train))
        team.draws.seed(seed)
        with team.draws, torch.no_grad():
            for parameter in team.members[0].parameters():
                parameter.add_(0.02 * torch.randn_like(parameter))
    return teams


def _after_a_step(engine: Engine, teams: Sequence[Team], steps: Sequence[Step]) -> tuple[list[Tensor], list[Tensor]]:
    """The members' loss terms and buffers, and each one's gradient. The hooks run too, in case they change a member."""
    members = [team.members[0] for team in teams]
    for member in members:
        member.zero_grad()
        member.frozen(steps[0].progress.epoch)
    engine.refresh()
    values, gradients = [], []
    for team, member, (losses,) in zip(teams, members, engine.backward(steps), strict=True):
        with team.draws, torch.no_grad():
            member.after_step(steps[0].progress)
        values += [torch.as_tensor(each).detach().float().flatten() for each in (*losses.values(), *member.buffers())]
        gradients.append(torch.cat([each.grad.flatten() for each in member.parameters() if each.grad is not None]))
    engine.refresh()
    return values, gradients


def _are_close(found: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float = TOLERANCE) -> bool:
    return all(
        ours.shape == theirs.shape and (ours - theirs).norm() <= tolerance * theirs.norm() + FLOOR
        for ours, theirs in zip(found, expected, strict=True)
    )
