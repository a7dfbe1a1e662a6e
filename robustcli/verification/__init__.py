"""Exact robustness verification of tree models."""

VERSION = 1  # part of every job's key: raise it when a verdict, "undecided" included, can change
DEFAULT_BUDGET = 10**9  # node visits of the exact search, per row
