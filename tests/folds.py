"""Real data for tests."""

from robustcli.data.folds import first_fold as first_fold
