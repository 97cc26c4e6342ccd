"""Ledgers as Stellar's tools save them. Every form must give the same XDR."""

import base64
import bz2
import gzip
import json
import os
import struct

import pytest
import zstandard
from stellar_sdk.soroban_rpc import GetLedgersResponse

from sidx.chains.stellar.networks import PUBNET
from sidx.chains.stellar.sources import open_sources
from sidx.errors import SourceError, SourceUnavailableError
from sidx.ranges import Span, Spans
from sidx.testing import builders as b
from tests.shared import LEDGERS, needs_shared
from tests.support.rpc_server import header_fields
from tests.support.sep54 import write_files

CHAIN = b.Chain()
for amount in (5, 7, 9):
    CHAIN.add(b.event(b.contract(1), "transfer", data=amount))
METAS = [ledger.meta.to_xdr_bytes() for ledger in CHAIN]
BATCH = struct.pack(">3I", 1000, 1002, 3) + b"".join(METAS)


def framed(records):
    return b"".join(struct.pack(">I", 1 << 31 | len(record)) + record for record in records)


def text(content):
    return base64.b64encode(content).decode()


def item(number):
    return {"sequence": 1000 + number, **header_fields(METAS[number]), "metadataXdr": text(METAS[number])}


def in_json(number, key):
    return {"sequence": 1000 + number, "headerXdr": "", "metadataXdr": "", key: CHAIN[number].meta.to_json_dict()}


def result(items):
    ends = {"latestLedger": 2000, "latestLedgerCloseTime": 2, "oldestLedger": 2, "oldestLedgerCloseTime": 1}
    return {"ledgers": list(items), **ends, "cursor": "1002"}


def reply(result):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "result": result})


ALL = range(3)
FORMS = {
    "framed": framed(METAS),
    "framed, with a replay": framed([*METAS[:2], *METAS]),
    "framed, gzip": gzip.compress(framed(METAS)),
    "framed, joined gzips": b"".join(gzip.compress(framed([meta])) for meta in METAS),
    "framed, zstd": zstandard.compress(framed(METAS)),
    "framed, bzip2": bz2.compress(framed(METAS)),
    "framed, base64": text(framed(METAS)),
    "batch, gzip": gzip.compress(BATCH),
    "batch, base64": text(BATCH),
    "batch, zstd, base64": text(zstandard.compress(BATCH)),
    "batch, decoded": json.dumps(
        {"start_sequence": 1000, "end_sequence": 1002, "ledger_close_metas": [x.meta.to_json_dict() for x in CHAIN]}
    ),
    "base64 lines": "\ufeff" + "\r\n\r\n".join(map(text, reversed(METAS))),
    "base64, wrapped": b"\n".join(map(base64.encodebytes, METAS)),
    "base64, quoted": "\n".join(json.dumps(text(meta)) for meta in METAS),
    "base64 array": json.dumps([text(meta) for meta in METAS], indent=2),
    "decoded": "\n".join(ledger.meta.to_json() for ledger in CHAIN),
    "getLedgers": reply(result(map(item, ALL))),
    "getLedgers, pages": "\n".join(reply(result(map(item, page))) for page in ([], [0, 1], [2])),
    "getLedgers, gzip": gzip.compress(reply(result(map(item, ALL))).encode()),
    "getLedgers, xdrFormat json": json.dumps(result(in_json(number, "metadataJson") for number in ALL), indent=1),
    "getLedgers, Python SDK": GetLedgersResponse.model_validate(result(map(item, ALL))).model_dump_json(),
    "getLedgers, JavaScript SDK": json.dumps(result(in_json(number, "metadataXdr") for number in ALL)),
    "getLatestLedger": "\n".join(reply({"id": "ab", "protocolVersion": 25} | item(number)) for number in ALL),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="saved"):
        path = write_files(tmp_path, {name: content if isinstance(content, bytes) else content.encode()}) / name
        os.utime(path, (0, 0))
        return path

    return save


def opened(path):
    (source,) = open_sources([path], PUBNET)
    return source


def xdr_of(source):
    return b"".join(each.read()[12 * each.is_batch :] for span in source.available() for each in source.objects(span))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_ledgers_alone_or_in_a_folder(saved, form):
    path = saved(FORMS[form])
    for source in (opened(path), opened(path.parent)):
        assert (source.available(), xdr_of(source)) == (Spans.between(1000, 1002), b"".join(METAS))
        assert [1001 in each.span for each in source.objects(Span(1001, 1001))] == [True]


@pytest.mark.parametrize("protocol", [19, 22, 23, 30])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress, text, lambda meta: framed([meta])])
def test_one_ledger_of_any_protocol_is_known_by_its_header(saved, protocol, pack):
    meta = b.Chain(first=77, protocol=protocol).add().meta.to_xdr_bytes()
    source = opened(saved(pack(meta)))
    assert (source.latest(), xdr_of(source)) == (77, meta)


def test_the_forms_reach_the_lake_beside_events_and_the_rest_is_counted(sidx, saved, tmp_path):
    saved(gzip.compress(METAS[0]), "in/bare.xdr.gz")
    saved(framed(METAS[1:2]), "in/meta")
    saved(text(METAS[2]), "in/base64.txt")
    saved(b.event_line(b.event(b.contract(1), "transfer", data=11), ledger=2000), "in/events.jsonl")
    for name in ("notes.json", "more/events.jsonl", ".hidden"):
        saved('{"events": 3}', f"in/{name}")
    assert "in: skipped 3 files or folders: .hidden, more, notes.json" in sidx("ingest", tmp_path / "in").stderr
    rows = sidx.rows("SELECT ledger, reinterpretAsUInt8(substring(body_xdr, -1)) FROM soroban_events ORDER BY ledger")
    assert rows == [(1000, 5), (1001, 7), (1002, 9), (2000, 11)]


def test_a_file_that_comes_later_is_reported_once(saved, caplog):
    source = opened(saved(METAS[0]).parent)
    for name in ("notes.txt", "next.xdr.part"):
        saved("notes", name)
        assert source.latest() == 1000
    assert ["skipped 1 file or folder: notes.txt" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("in_folder", [False, True])
def test_a_stream_that_is_being_written_is_followed(saved, in_folder):
    stream, path = framed(METAS), saved(framed(METAS[:1]))
    os.utime(path.parent, (0, 0))
    source = opened(path.parent if in_folder else path)
    path.write_bytes(stream[:-9])
    with pytest.raises(SourceUnavailableError, match="ends inside a frame"):
        xdr_of(source)
    path.write_bytes(stream)
    assert xdr_of(source) == b"".join(METAS)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("tail", [framed(METAS[2:])[:-1], b"\x80", framed([bytes(600)]), b"junk" * 9])
def test_a_stream_that_breaks_off_gives_its_whole_ledgers_and_then_fails(saved, pack, tail):
    *whole, broken = opened(saved(pack(framed(METAS[:2]) + tail))).objects(Span(2, 2000))
    assert [each.read() for each in whole] == METAS[:2]
    with pytest.raises(SourceError, match=r"saved: (truncated|damaged).*, after ledger 1001"):
        broken.read()


def test_a_reply_on_one_line_may_be_longer_than_an_event_files_line(saved):
    assert xdr_of(opened(saved(reply(result([item(0) | {"padding": "a" * (17 << 20)}]))))) == METAS[0]


HEADER = CHAIN[0].meta.v2.ledger_header.to_xdr_bytes()
REFUSALS = {
    "history archive hold no events": gzip.compress(framed([HEADER] * 3)),
    "truncated or damaged compressed data": gzip.compress(METAS[0])[:-20],
    "truncated: it ends inside a frame": framed(METAS)[:900],
    "line 2: the line is cut short": f"{text(METAS[0])}\n{text(METAS[1])[:-3]}",
    "line 2: truncated, or not a ledger": f"{text(METAS[0])}\n{text(HEADER)}",
    "line 2: the saved reply is an RPC error": json.dumps(item(0)) + '\n{"error": {"code": 1}}',
    "line 2: expected a ledger": json.dumps(item(0)) + "\n" + b.event_line(b.event(None)),
    "must be a LedgerCloseMeta": json.dumps({"metadataJson": {"v2": {}}}),
    "JavaScript SDK.*_getLedgers": json.dumps({"metadataXdr": {"_switch": 2, "_arm": "v2", "_value": {}}}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_is_no_whole_ledger_is_named(saved, cause):
    with pytest.raises(SourceError, match=cause):
        xdr_of(opened(saved(REFUSALS[cause], "saved.xdr.gz")))


@needs_shared
def test_recorded_replies_give_their_ledgers():
    held = Spans.union(opened(path).available() for path in (LEDGERS / "rpc").glob("getL*"))
    assert held == Spans.of([10, 11, 36233, 36234, 1283415, 30000000])
