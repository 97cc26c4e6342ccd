"""The pytest plugin: the fixture `assert_snapshot`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from sidx import testing

if TYPE_CHECKING:
    from syrupy.assertion import SnapshotAssertion


@pytest.fixture
def assert_snapshot(request: pytest.FixtureRequest, snapshot: "SnapshotAssertion") -> "Callable[..., testing.Decoded]":
    """Compares decoded rows with the test's snapshot, and returns them.

    It takes what `sidx.testing.decode` returns, or that function's arguments. With no fixture among them, it decodes
    the folder `fixtures` beside the test. `pytest --snapshot-update` writes the snapshot.
    """
    from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

    class Rows(SingleFileSnapshotExtension):
        _write_mode = WriteMode.TEXT
        file_extension = "txt"

    expected = snapshot.with_defaults(extension_class=Rows)

    def check(subject: Any, *fixtures: Any, **options: Any) -> testing.Decoded:
        __tracebackhide__ = True
        if isinstance(subject, testing.Decoded) and (fixtures or options):
            raise TypeError("these rows are decoded already: give the fixtures and options to `decode`")
        fixtures = fixtures or (request.path.parent / "fixtures",)
        decoded = subject if isinstance(subject, testing.Decoded) else testing.decode(subject, *fixtures, **options)
        assert decoded.text == expected
        return decoded

    return check
