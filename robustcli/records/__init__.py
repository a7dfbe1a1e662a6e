"""The output folder: what `runner` writes and `report` reads."""
