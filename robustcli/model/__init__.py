"""Threat boxes, the one flat tree format and its predictor, and importers into it."""
