import pytest

from steadfit.tables import table
from steadfit.tables.sources import delimited
from steadfit.tables.text import decoding


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_chunks(monkeypatch):
    """A few hundred rows then span many chunks."""
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1024)
    monkeypatch.setattr(table, "CHUNK_CELLS", 512)
    monkeypatch.setattr(delimited, "AT_ONE_GO_BYTES", 0)
