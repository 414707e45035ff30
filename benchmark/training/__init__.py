"""The training loop, and the procedures that train and score one job."""
