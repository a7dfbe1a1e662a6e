"""Threat boxes, the one flat tree format with its predictor and its file, and importers into it."""
