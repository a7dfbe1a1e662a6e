"""Exact robustness verification of tree models."""
