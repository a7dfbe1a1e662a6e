"""From an experiment file to jobs, and from jobs to saved records."""
