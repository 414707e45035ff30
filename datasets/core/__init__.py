"""What every data set is made of: graphs, tasks, sources and their checks."""
