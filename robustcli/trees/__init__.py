"""Robust tree learners, as scikit-learn classifiers."""
