import pytest
import torch
from sklearn.metrics import f1_score

from helpers import assert_close
from sugarbench.datasets import Classification, MultiLabel, Regression
from sugarbench.datasets.core.tasks import Balanced

NAN = float("nan")
GAPS = torch.tensor([[1, NAN, 1], [0, 1, 1], [NAN, NAN, NAN], [1, 0, 1]])


@pytest.mark.parametrize(
    ("task", "y"),
    [(Classification(3), torch.tensor([0, 2, 1, 1])), (MultiLabel(3), GAPS), (Regression(3), torch.eye(4, 3))],
)
def test_gradients_are_those_of_the_losses(task, y):
    logits = torch.randn(4, 3, requires_grad=True)
    assert_close(task.gradients(logits, y), torch.autograd.grad(task.losses(logits, y).sum(), logits)[0])


def test_missing_labels_count_in_neither_loss_nor_score():
    assert MultiLabel(3).losses(torch.zeros(4, 3), GAPS).tolist() == pytest.approx(
        [0.6931, 0.6931, 0, 0.6931], abs=1e-4
    )
    predictions = torch.tensor([[0.9, 0, 0], [0.5, 0.8, 0], [1, 1, 0], [0.1, 0.2, 0]])
    assert MultiLabel(3).score(predictions, GAPS) == (50 + 100) / 2  # the third label has only one answer


def test_micro_f1():
    predictions, y = torch.rand(30, 4), torch.rand(30, 4).round()
    expected = 100 * f1_score(y, predictions > 0.5, average="micro")
    assert MultiLabel(4, "micro-f1").score(predictions, y) == pytest.approx(expected)


def test_a_lower_error_is_better():
    task = Regression(1)
    assert task.score(torch.tensor([[1.0], [7]]), torch.zeros(2, 1)) == 5
    assert task.merit(1) > task.merit(2)


def test_regression_masks_missing_labels_and_scales_the_others():
    y = torch.tensor([[100, 1], [300, torch.nan], [200, 3]])
    task, logits = Regression.scaled_to(y), torch.zeros(3, 2)
    assert task.losses(logits, y).tolist() == pytest.approx([(1.5 + 1) / 2, 1.5, 0.5])
    predictions = task.predictions(logits)
    assert predictions[0].tolist() == [200, 2]
    assert task.score(predictions, y) == pytest.approx((20_002 / 5) ** 0.5)
    assert task.other_scores(predictions, y) == pytest.approx({"mae": 202 / 5, "r2": 0})


def test_which_labels_are_alike():
    several = torch.tensor([[1, 0], [1, torch.nan], [torch.nan, 1], [0, 1]])
    assert MultiLabel(2).alike(several).triu(1).nonzero().tolist() == [[0, 1], [2, 3]]
    assert Regression(1).alike(torch.tensor([[0.0], [0.1], [2], [4]])).triu(1).nonzero().tolist() == [[0, 1]]


def test_matthews_correlation_with_classes_weighted_alike():
    y = torch.tensor([0, 0, 0, 1])
    task, logits = Balanced.weighted_for(y, 2), torch.tensor([[2.0, 0], [2, 0], [0, 1], [0, 1]], requires_grad=True)
    assert task.score(logits, y) == pytest.approx(100 * (1 * 2 - 1 * 0) / (2 * 1 * 3 * 2) ** 0.5)
    each = torch.nn.functional.cross_entropy(logits, y, reduction="none")
    torch.testing.assert_close(task.loss(logits, y), (each[:3].mean() + each[3]) / 2)
    torch.testing.assert_close(task.gradients(logits, y), torch.autograd.grad(task.losses(logits, y).sum(), logits)[0])
