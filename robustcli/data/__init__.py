"""The catalogue of datasets, the local store, and fetching into it."""
