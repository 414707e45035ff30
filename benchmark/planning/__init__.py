"""From a table and the user's choices to jobs and their keys."""
