import pytest
import torch
from sklearn.metrics import f1_score

from helpers import assert_close
from sugarbench.datasets import Classification, MultiLabel, Regression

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
