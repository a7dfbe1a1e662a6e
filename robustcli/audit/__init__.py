"""Working on users' own tables: fitting, and explaining a model and its verdicts."""
