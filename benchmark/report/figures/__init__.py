"""Plots in PNG and PDF."""
