"""Statistics and tables, computed from saved records alone."""
