"""What every method builds on: its base classes, its settings and the registry."""
