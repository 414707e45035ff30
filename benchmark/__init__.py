"""The protocol: table definition -> jobs -> workers -> records -> reports. Importing this does not import torch."""

import warnings

# PyG's import sets this off in every worker, and a user can do nothing about it.
warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
