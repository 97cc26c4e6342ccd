import json
import random
import struct
import subprocess
import sys

import pytest
import zstandard

from sidx.chains.stellar.sources.batches import MIB, size_limit, unpack
from sidx.errors import SourceError
from sidx.ranges.spans import Span
from sidx_decoders.stellar.ledger import is_too_deep
from tests.sources.test_event_files import VEC_OF_ONE, VOID, event
from tests.support.sep54 import batch

TEN = Span(10, 10)
CONTENT = batch(10) + random.Random(1).randbytes(2000) * 2
SKIPPABLE_FRAME = struct.pack("<2I", 0x184D2A50, 4) + bytes(4)


def sized(content):
    return zstandard.ZstdCompressor(write_checksum=True).compress(content)


def unsized(content):
    return zstandard.ZstdCompressor(write_content_size=False).compress(content)


@pytest.mark.parametrize("compress", [sized, unsized])
def test_any_framing_gives_the_same_bytes(compress):
    halves = compress(CONTENT[:1000]) + compress(CONTENT[1000:])
    for stored in (compress(CONTENT), halves, SKIPPABLE_FRAME + halves, compress(b"") + halves, CONTENT):
        assert unpack("file", stored, TEN) == CONTENT


def test_a_large_ledger_of_unknown_size_is_read():
    content = batch(10) + bytes(20 * MIB)
    assert unpack("file", unsized(content), TEN) == content


@pytest.mark.parametrize("compress", [sized, unsized])
def test_every_cut_is_refused(compress):
    stored = compress(CONTENT)
    for length in range(len(stored)):
        with pytest.raises(SourceError, match=r"^file: (truncated|damaged)"):
            unpack("file", stored[:length], TEN)
    assert unpack("file", stored, TEN) == CONTENT


@pytest.mark.parametrize("stored", [sized(CONTENT) + b"junk" * 4, sized(CONTENT)[:-1] + b"?"])
def test_trailing_bytes_and_wrong_checksums_are_refused(stored):
    with pytest.raises(SourceError, match="file: damaged zstd data"):
        unpack("file", stored, TEN)


def test_only_long_batches_get_more_room():
    assert [size_limit(Span(2, last)) // MIB for last in (2, 65, 129, 10**6)] == [256, 256, 512, 1024]


UNDER_CAPS = """
import resource, sys
from sidx.chains.stellar.sources import open_sources
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
(source,) = open_sources([sys.argv[1]], "any")
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (400 << 20),) * 2)
if hasattr(source, "batches"):
    list(source.batches())
[each.read() for span in source.available() for each in source.objects(span)]
"""


def refusal_under_caps(path, preload="sidx"):
    return subprocess.run(
        [sys.executable, "-c", f"import {preload}" + UNDER_CAPS, path], capture_output=True, text=True
    ).stderr


def bomb(declared_size):
    """A frame of 16 GiB: a batch's header, then blocks that each repeat one byte."""
    size_field = (b"\xc0\x58" + struct.pack("<Q", declared_size)) if declared_size else b"\x00\x58"
    header_block = (12 << 3).to_bytes(3, "little") + batch(10)[:12]
    repeat_block = (128 << 10 << 3 | 2).to_bytes(3, "little") + b"\0"
    return zstandard.FRAME_HEADER + size_field + header_block + repeat_block * (128 << 10) + b"\1\0\0"


@pytest.mark.skipif(sys.platform != "linux", reason="caps on memory need Linux")
@pytest.mark.parametrize("declared_size", [None, (16 << 30) + 12])
def test_a_bomb_is_refused_under_caps(tmp_path, declared_size):
    (tmp_path / "bomb").write_bytes(bomb(declared_size))
    assert "bomb: holds more than the limit of 256 MiB" in refusal_under_caps(tmp_path / "bomb")


@pytest.mark.skipif(sys.platform != "linux", reason="caps on memory need Linux")
def test_an_endless_line_is_refused_under_caps(tmp_path):
    with (tmp_path / "events.jsonl").open("wb") as file:
        file.write(b'\n\n{"value": "')
        file.truncate(8 << 30)
    assert "line 3: the line is longer than the limit of 16 MiB" in refusal_under_caps(tmp_path / "events.jsonl")


@pytest.mark.skipif(sys.platform != "linux", reason="caps on memory need Linux")
def test_the_deepest_value_that_a_line_holds_is_refused_under_caps(tmp_path):
    assert not is_too_deep(VOID)  # Compiles the walker, which the caps leave no room for.
    (tmp_path / "events.jsonl").write_text(json.dumps(event(body=VEC_OF_ONE * 1_000_000 + VOID)))
    refusal = refusal_under_caps(tmp_path / "events.jsonl", preload="sidx_decoders.stellar.ledger")
    assert "line 1: `value` must be XDR in base64, nested at most 512 deep" in refusal
