"""Input past these limits is refused before it is read."""

MAX_FILE_BYTES = 2**30
MAX_NODES, MAX_EDGES = 100_000, 2_000_000  # in one graph
MAX_CLASSES = 100
