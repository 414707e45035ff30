"""Graphs that change over time. Each split is a series of snapshots, whose `y` marks those to be predicted."""

from . import sets  # noqa: F401  (it registers them)
