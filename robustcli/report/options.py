"""The choices that shape a table. Nothing heavy is imported, so that `--help` can list them."""

from enum import StrEnum


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"


class Significance(StrEnum):
    PAIRED = "paired"
    CORRECTED = "corrected"
