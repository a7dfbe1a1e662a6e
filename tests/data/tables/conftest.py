import pytest

from robustcli.data.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file."""

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.fixture
def column(read):
    """Read cells as a column, beside a column `y`."""

    def column(cells, name="x", separator=",", **options):
        return read(f"y{separator}{name}\n" + "".join(f'ok{separator}"{cell}"\n' for cell in cells), **options)

    return column
