"""The owner's socket: its place, and what goes over it.

A request is a POST of one line of JSON and then any rows. Its reply is data frames, and then an end or an error frame.
"""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

PATH = "/statement"
PATIENCE_SECONDS = 10.0
"""How long to wait for a holder of the directory that does not answer yet."""
LONGEST_ADDRESS = 100
"""A socket's address holds about 104 bytes on macOS and 108 on Linux."""

HEADER = struct.Struct(">BQ")
"""A frame's kind and size."""


class Frame(IntEnum):
    DATA = 1
    END = 2
    ERROR = 3
    OUTAGE = 4


def socket_path(directory: Path) -> Path:
    """It has a folder of its own, so that it is closed to others from the moment that it exists."""
    return directory / "relay" / "socket"


@contextmanager
def address_of(path: Path) -> Iterator[str]:
    """An address for the socket at `path`, which goes through a short link if the path is too long."""
    if len(os.fsencode(path)) <= LONGEST_ADDRESS:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(prefix="sidx-", dir="/tmp") as folder:
        link = Path(folder, "link")
        link.symlink_to(path.parent)
        yield str(link / path.name)
