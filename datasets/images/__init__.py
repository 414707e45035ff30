"""Graphs made from images of digits."""
