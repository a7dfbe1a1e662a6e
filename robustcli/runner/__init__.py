"""Experiment file -> jobs -> dispatch -> saved records."""
