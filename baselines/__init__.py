"""The registry, and one file per method. Any file in this folder is found without being listed."""

from .core.environments import Environments, EnvironmentSettings
from .core.method import Fit, Method, Output, Progress, SubgraphMethod
from .core.registry import register, register_layer, register_measure, register_readout, register_row
from .core.settings import Settings, setting
from .core.top_r import TopR, TopRSettings

__all__ = [
    "EnvironmentSettings",
    "Environments",
    "Fit",
    "Method",
    "Output",
    "Progress",
    "Settings",
    "SubgraphMethod",
    "TopR",
    "TopRSettings",
    "register",
    "register_layer",
    "register_measure",
    "register_readout",
    "register_row",
    "setting",
]
