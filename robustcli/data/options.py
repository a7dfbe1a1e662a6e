"""Defaults for fetching, kept apart so that `--help` can show them without heavy imports."""

SERVER_VARIABLE = "ROBUST_BOOST_OPENML_SERVER"
TIMEOUT = 30.0
RETRIES = 2
