"""Users' own tables: reading them, choosing their features, and holding rows out."""

from robustcli.data.tables.features import Features, choose_features, match_features
from robustcli.data.tables.holdout import hold_out
from robustcli.data.tables.read import read_table
from robustcli.data.tables.table import Table

__all__ = ["Features", "Table", "choose_features", "hold_out", "match_features", "read_table"]
