"""One module per kind of figure. Each yields the pictures that a folder supports, which may be none."""
