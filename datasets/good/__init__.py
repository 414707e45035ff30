"""GOOD's sets (Gui et al. 2022), made here by its published rules."""

from . import hiv, motif  # noqa: F401  (they register them)
