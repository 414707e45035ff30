"""Joint training of several members, and the ways to read them out."""

from .pool import JointStep, Pool, PoolSettings
from .predictors import Aggregate, Average, Member, Prediction, Predictor, TrainedPool, Vote, greedy

__all__ = [
    "Aggregate",
    "Average",
    "JointStep",
    "Member",
    "Pool",
    "PoolSettings",
    "Prediction",
    "Predictor",
    "TrainedPool",
    "Vote",
    "greedy",
]
