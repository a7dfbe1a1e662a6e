"""Statistics, tables and figures, from saved records alone."""
