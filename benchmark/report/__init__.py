"""Tables and statistics, from records and nothing else."""
