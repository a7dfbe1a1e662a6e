"""The tables of networks, in the layout of the margin-boosting paper."""
