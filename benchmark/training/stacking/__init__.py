"""Training many models as one. baselines/nn/layout.py is the layers' side of it."""
