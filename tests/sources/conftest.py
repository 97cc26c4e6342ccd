import pytest

from sidx.chains.stellar.networks import PUBNET
from sidx.chains.stellar.sources import open_sources
from sidx.sources.retrying import Requester


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that sources meant to wait. They do not wait."""
    asked = []
    monkeypatch.setattr(Requester, "pause", lambda _, seconds: asked.append(seconds) if seconds > 0 else None)
    return asked


def rows_of(path, passphrase=PUBNET):
    sources = open_sources([path], passphrase)
    return [row for source in sources for table in source.batches() for row in table.to_pylist()]


@pytest.fixture
def load(tmp_path):
    def load(text, passphrase=PUBNET):
        (tmp_path / "saved").write_bytes(text if isinstance(text, bytes) else text.encode())
        return rows_of(tmp_path / "saved", passphrase)

    return load
