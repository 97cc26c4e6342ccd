"""The socket's place, and what goes over it: one request, then data frames, then an end or an error frame."""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from socket import socket
from typing import BinaryIO

PATIENCE_SECONDS = 10.0
"""How long to wait for a holder of the directory that does not answer yet, or that only reads."""
RETRY_SECONDS = 0.05
LONGEST_ADDRESS = 100
"""A socket's address holds about 104 bytes on macOS and 108 on Linux."""

_HEADER = struct.Struct(">BQ")


class Frame(IntEnum):
    REQUEST = 1
    DATA = 2
    END = 3
    ERROR = 4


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


def send(connection: socket, frame: Frame, payload: bytes = b"") -> None:
    connection.sendall(_HEADER.pack(frame, len(payload)))
    if payload:
        connection.sendall(payload)


def receive(file: BinaryIO) -> tuple[int, bytes]:
    frame, size = _HEADER.unpack(_read(file, _HEADER.size))
    return frame, _read(file, size)


def _read(file: BinaryIO, size: int) -> bytes:
    data = file.read(size)
    if len(data) < size:
        raise ConnectionResetError("the other process closed the connection")
    return data
