import pytest

from sidx.sources.retrying import Requester


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that sources meant to wait. They do not wait."""
    asked = []
    monkeypatch.setattr(Requester, "pause", lambda _, seconds: asked.append(seconds) if seconds > 0 else None)
    return asked
