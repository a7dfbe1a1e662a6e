"""Statistics and tables, from saved records alone."""
