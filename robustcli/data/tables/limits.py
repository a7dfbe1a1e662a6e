"""Sizes above real use, past which a file is refused before it can fill the memory."""

MAX_COLUMNS = 20_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 16_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000  # unzipped
MAX_SHEET_CELLS = 100_000_000  # in the rectangle from A1 to the last cell in use
