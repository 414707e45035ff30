"""Molecules: their features, the DrugOOD sets, and a chemist's own files."""
