"""Applying a trained run to new graphs."""
