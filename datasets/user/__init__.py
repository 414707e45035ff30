"""A user's own graphs, folders and files of molecules."""
