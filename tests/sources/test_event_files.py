import base64
import json
import random
from datetime import UTC, datetime

import pytest

from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.errors import SourceError
from sidx_decoders.stellar.strkey import encode_contract
from tests.shared import EVENTS, LEDGERS, needs_shared
from tests.sources.conftest import rows_of

CONTRACT = encode_contract(bytes(range(32)))
VEC_OF_ONE, VOID = bytes.fromhex("00000010 00000001 00000001"), bytes.fromhex("00000001")
TESTNET_LUMEN = "CDLZFC3SYJYDZT7K67VZ75HPJVIEUVNIXF47ZG2FB2RMQQVU2HHGCYSC"


def event(ledger=70, tx=3, op=1, index=0, topics=(b"name",), body=b"body", **changes):
    return {
        "type": "contract",
        "ledger": ledger,
        "ledgerClosedAt": "2026-01-31T12:00:05Z",
        "contractId": CONTRACT,
        "id": f"{ledger << 32 | tx << 12 | op:019}-{index:010}",
        "transactionIndex": tx,
        "operationIndex": op,
        "txHash": "ab" * 32,
        "inSuccessfulContractCall": True,
        "topic": [base64.b64encode(topic).decode() for topic in topics],
        "value": base64.b64encode(body).decode(),
    } | changes


def expected_row(saved):
    """What the lake must hold for an event, worked out one value at a time."""
    topics = [base64.b64decode(topic) for topic in saved.get("topic") or []]
    return {
        "ledger": saved["ledger"],
        "tx_index": saved["transactionIndex"],
        "op_index": saved["operationIndex"],
        "event_index": int(saved["id"][-10:]),
        "ledger_close_time": datetime.fromisoformat(saved["ledgerClosedAt"]),
        "tx_hash_bytes": bytes.fromhex(saved["txHash"]),
        "contract_id": saved["contractId"],
        "is_system": saved["type"] == "system",
        "topic_count": len(topics),
        **{f"topic_{index}_xdr": b"".join(topics[index : index + 1]) for index in range(4)},
        "later_topics_xdr": b"".join(topics[4:]),
        "later_topic_sizes": [len(topic) for topic in topics[4:]],
        "body_xdr": base64.b64decode(saved["value"]),
        "op_args_xdr": None,
    }


def lines(events):
    return "".join(json.dumps(each) + "\n" for each in events)


def reply(events):
    return {"jsonrpc": "2.0", "id": "1", "result": {"events": events, "latestLedger": 99, "cursor": "c"}}


@pytest.fixture(params=[300, 2 << 20], ids=["small window", "whole file"])
def any_window(request, monkeypatch):
    monkeypatch.setattr("sidx.chains.stellar.sources.saved_files._WINDOW", request.param)


def random_events(count):
    rng = random.Random(7)

    def some_bytes():
        return rng.randbytes(rng.randint(1, 12))

    return [
        event(rng.randint(2, 2**31 - 1), rng.randint(1, 999), rng.randint(0, 99), index,
              [some_bytes() for _ in range(rng.randint(0, 7))], some_bytes(),
              type=rng.choice(["contract", "system"]), contractId=rng.choice([CONTRACT, ""]),
              txHash=rng.randbytes(32).hex(), _note=rng.choice([1, "é\u2028}\n{", {"id": [None]}]))
        for index in range(count)
    ]  # fmt: skip


SAVED_FORMS = {
    "lines": lines,
    "no last newline": lambda events: lines(events).rstrip(),
    "bom, crlf, blank lines": lambda events: "\ufeff\r\n" + lines(events).replace("\n", " \r\n\r\n"),
    "joined files with boms": lambda events: "".join("\ufeff" + lines([each]) for each in events),
    "numbers respelled": lambda events: lines(
        each | {"ledger": float(each["ledger"]), "operationIndex": str(each["operationIndex"])} for each in events
    ),
    "array": lambda events: json.dumps(events, ensure_ascii=False),
    "indented array": lambda events: json.dumps(events, indent=2, sort_keys=True),
    "indented events": lambda events: "\n".join(json.dumps(each, indent="\t") for each in events),
    "reply": lambda events: json.dumps(reply(events)),
    "indented reply": lambda events: json.dumps(reply(events), indent=1),
    "result": lambda events: json.dumps(reply(events)["result"]),
    "pages": lambda events: lines([reply([]), reply(events[:9]), reply(None), reply(events[9:])]),
    "array of pages": lambda events: json.dumps([reply(events[:9]), reply(events[9:])]),
    "events, then a page": lambda events: lines([*events[:9], reply(events[9:]), []]),
}


@pytest.mark.usefixtures("any_window")
@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_rows(load, form):
    events = random_events(40)
    assert load(SAVED_FORMS[form](events)) == [expected_row(each) for each in events]


@pytest.mark.parametrize("text", ["", "\n\n", "[]", json.dumps(reply([]))])
def test_a_file_may_hold_no_event(load, text):
    assert load(text) == []


def test_optional_fields_may_be_left_out(load):
    least = {key: event()[key] for key in ("id", "ledgerClosedAt", "txHash", "value")}
    assert load(lines([least])) == [expected_row(event(topics=(), contractId=""))]


@pytest.mark.parametrize("time", ["2026-01-31T12:00:05.999Z", "2026-01-31T14:00:05+02:00", "2026-01-31 12:00:05Z"])
def test_times_are_whole_seconds_in_utc(load, time):
    (row,) = load(lines([event(ledgerClosedAt=time)]))
    assert row["ledger_close_time"] == datetime(2026, 1, 31, 12, 0, 5, tzinfo=UTC)


def test_only_fees_outlive_a_failed_transaction(load):
    failed = {"inSuccessfulContractCall": False}
    fees = [event(tx=0, op=0, **failed), event(op=4095, **failed), event(tx=2**20 - 1, op=0, **failed)]
    others = [event(**failed), event(index=1, type="diagnostic")]
    assert load(lines(others + fees)) == [expected_row(fee) for fee in fees]


def rpc22(index, kind="contract", **changes):
    saved = event(op=0, index=index, body=bytes([index]), type=kind, pagingToken="token", **changes)
    return {key: value for key, value in saved.items() if not key.endswith("Index")}


def test_rpc22_events_are_numbered_without_diagnostics(load):
    events = [rpc22(0, "diagnostic"), rpc22(1), rpc22(2, inSuccessfulContractCall=False), rpc22(3), rpc22(0, tx=4)]
    rows = load(lines([*reversed(events), rpc22(1)]))
    numbers = {(row["tx_index"], row["body_xdr"][0]): row["event_index"] for row in rows}
    assert numbers == {(3, 1): 0, (3, 3): 1, (4, 0): 0}


def test_rpc22_events_that_cannot_be_numbered_are_refused(load):
    with pytest.raises(SourceError, match=r"RPC 22 .* ledger 70, transaction 3 are incomplete"):
        load(lines([rpc22(1)]))


def test_the_other_networks_lumen_gives_a_file_away(load):
    text = lines([event(contractId=TESTNET_LUMEN)])
    assert len(load(text, TESTNET)) == 1
    with pytest.raises(SourceError, match="saved is of another network: 'Test SDF"):
        load(text, PUBNET)


BAD_FIELDS = [
    *({"value": value} for value in ["AAA", "AA=A", "A===", "====", "AA A", "AAé", "AA-_", "", None, 5, {"u33": 5}]),
    *({"topic": topic} for topic in [["AAAA", "*"], ["AA==AAAA"], [None], [1], "AAAA", {}]),
    *({"id": text} for text in ["", "12", "1-2-3", "-1", "0-0", f"{2**64}-0", f"{70 << 32}-{2**32}", None, 7]),
    *({"ledger": ledger} for ledger in [71, -1, 2**70, "seventy", 70.5]),
    *({"ledgerClosedAt": time} for time in ["today", "2026-01-31T12:00:05", "1969-01-01T00:00:00Z", None]),
    *({"txHash": text} for text in ["ab", "zz" * 32, None]),
    *({"contractId": text} for text in ["C", CONTRACT[:-1] + "A", "'; DROP"]),
    {"transactionIndex": 4},
    {"operationIndex": 2},
    {"type": "other"},
    {"inSuccessfulContractCall": "false"},
]


@pytest.mark.parametrize("change", BAD_FIELDS, ids=json.dumps)
def test_a_bad_field_is_named_with_its_line(load, change):
    with pytest.raises(SourceError, match=f"saved, line 4: `{next(iter(change))}` "):
        load(lines([event()] * 2) + "\n" + lines([event() | change, event()]))


@pytest.mark.usefixtures("any_window")
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (json.dumps(event())[:90], "not valid JSON"),
        (json.dumps(event())[:-1], "not valid JSON"),
        ("id,ledger", "not valid JSON: Expecting value at column 1"),
        ("17", "expected an event or a getEvents reply, found 17"),
        ("null", "expected an event or a getEvents reply, found null"),
        ("{}", "`id` is missing"),
        ('{"a":' * 100_000, "the JSON is nested too deeply"),
        ('{"_a":' + "[" * 2_000_000 + "]" * 2_000_000 + "}", "the JSON is nested too deeply"),
        ('{"error": {"message": "too old"}}', "the saved reply is an RPC error: .*too old"),
        (
            json.dumps(reply([event(), event(index=8, value="?")])),
            "`value` must be XDR in base64.*event '.*-0000000008'",
        ),
    ],
    ids=lambda text: text[:20],
)
@pytest.mark.parametrize("events_after", [0, 2])
def test_a_malformed_line_is_named(load, line, cause, events_after):
    with pytest.raises(SourceError, match=f"saved, line 6: {cause}"):
        load(lines([event()] * 5) + line + "\n" + lines([event()] * events_after))


@pytest.mark.usefixtures("any_window")
def test_a_bad_event_in_an_indented_reply_is_found(load):
    text = json.dumps(reply([event(), event(), event(txHash="bad"), event()]), indent=2)
    line = text[: text.rindex("{", 0, text.index("bad"))].count("\n") + 1
    with pytest.raises(SourceError, match=f"line {line}: `txHash` must be 64 hex digits, found 'bad'"):
        load(text)


def test_a_cut_array_is_refused(load):
    with pytest.raises(SourceError, match="not valid JSON: the file ends early"):
        load(json.dumps([event()], indent=1)[:-1])


def test_other_bytes_are_refused(load):
    with pytest.raises(SourceError, match="saved: neither a ledger file nor JSON in UTF-8"):
        load(b"\x89PNG" + bytes(20))


def test_a_line_may_be_as_long_as_the_limit(load):
    line = json.dumps(event()).ljust(16 << 20)
    assert len(load(f"{line}\n{line}\n")) == 2
    with pytest.raises(SourceError, match="line 2: the line is longer than the limit of 16 MiB"):
        load(f"{line}\n{line} \n")


@pytest.mark.parametrize(
    ("field", "holding"), [("value", lambda xdr: {"body": xdr}), ("topic", lambda xdr: {"topics": [xdr]})]
)
def test_a_value_may_be_nested_as_deep_as_in_a_ledger(load, field, holding):
    def nested(depth):
        return event(index=depth, **holding(VEC_OF_ONE * depth + VOID))

    assert len(load(lines([event(), nested(512)]))) == 2
    with pytest.raises(SourceError, match=f"line 2: `{field}` must be .*nested at most 512 deep"):
        load(lines([event(), nested(513)]))


def test_a_folder_gives_its_event_files(tmp_path):
    (tmp_path / "a.jsonl").write_text(lines([event(ledger=5)]))
    (tmp_path / "b.json").write_text(json.dumps([event(ledger=6)]))
    (tmp_path / "README").write_text("not events")
    assert [row["ledger"] for row in rows_of(tmp_path)] == [5, 6]


@needs_shared
def test_real_events_equal_their_fields():
    paths = sorted(EVENTS.glob("*.jsonl"))
    assert rows_of(EVENTS) == [
        expected_row(json.loads(line)) for path in paths for line in path.read_text().splitlines()
    ]


@needs_shared
def test_recorded_replies_are_read():
    for name in ("getEvents-p23-local.json", "getEvents-testnet-3727845.json"):
        events = json.loads((LEDGERS / "rpc" / name).read_text())["result"]["events"]
        assert rows_of(LEDGERS / "rpc" / name, TESTNET) == [expected_row(each) for each in events]
    rows = rows_of(LEDGERS / "rpc" / "getEvents-p22-local.json")
    assert [(row["ledger"], row["tx_index"], row["event_index"]) for row in rows] == [(356, 1, 0), (356, 1, 1)]
