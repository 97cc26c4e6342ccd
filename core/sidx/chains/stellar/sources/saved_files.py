"""Opens a saved file, compressed or not, and names the printouts and containers that cannot be loaded."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidx.chains.stellar.sources.batches import is_zstd
from sidx.errors import SourceError

START_BYTES = 8192
"""Enough to tell a file's form, and for any ledger's header."""
WHAT_TO_SAVE = "Save the RPC's own reply to getEvents or getLedgers, or give sidx the RPC's URL"

_CODECS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2"}
_UNLOADABLE = {
    rb"(\x1b\[[\d;]*m)*Event\S* \S*\d{19}-\d{10}": f"the text that `stellar events` prints. {WHAT_TO_SAVE}",
    rb"Latest Ledger \d+": "the text that `stellar ledger fetch` prints. Add `--output json --xdr-format xdr`",
    rb"\[?(events=\[|ledgers=\[|event_type=|EventInfo\(|\{'\w+':)": (
        "a Python printout, not JSON. Save the Python SDK's reply with `model_dump_json()`"
    ),
    rb"[\[\s]*\{\s+\w+: ": "a JavaScript printout, not JSON. Save the SDK's reply with `JSON.stringify`",
    rb"AAAA[\w+/]+=*\s*(\n|$)": f"XDR in base64, but not of a whole ledger. {WHAT_TO_SAVE}",
    rb"PAR1": f"Parquet, such as stellar-etl or `sidx query` writes, which is not a source. {WHAT_TO_SAVE}",
    rb"[\w\",;\t]*contract_event_xdr": f"CSV from stellar-etl or Hubble, which lacks the events' order. {WHAT_TO_SAVE}",
    rb"(?s)PK\x03\x04|\xfd7zXZ|.{257}ustar": "a zip, xz or tar archive. Unpack it, and give the files or their folder",
    rb"\x00asm": "a contract's WASM, which holds no events. `sidx plugin new --wasm` reads it",
}


@contextmanager
def named_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Only the decompressor's errors have no number.
        cause = error.strerror or f"truncated or damaged compressed data ({error})"
        raise SourceError(f"{path}: {cause}") from None


@contextmanager
def open_saved(path: Path) -> Iterator[io.BufferedReader]:
    """The decompressed bytes. Only those of a plain file on disk can be sought."""
    with named_failures(path), io.BufferedReader(io.FileIO(path), START_BYTES) as file, decompressed(file) as stream:
        yield stream


def decompressed(file: "io.BufferedReader[Any]") -> io.BufferedReader:
    start = file.peek(4)
    codec = "zstd" if is_zstd(start) else _CODECS.get(start[:3])
    return io.BufferedReader(pa.CompressedInputStream(file, codec), START_BYTES) if codec else file


def as_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, "utf-8-sig")


def start_of(stream: io.BufferedReader) -> bytes:
    """The first bytes, without a byte order mark. They stay in the stream."""
    return stream.peek(START_BYTES)[:START_BYTES].removeprefix(b"\xef\xbb\xbf")


def refuse_known_form(name: str, start: bytes) -> None:
    for pattern, form in _UNLOADABLE.items():
        if re.match(pattern, start):
            raise SourceError(f"{name}: this is {form}")
