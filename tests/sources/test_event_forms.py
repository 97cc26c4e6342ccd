"""Events as Stellar's tools and SDKs save them."""

import gzip
import json

import pytest
import zstandard
from stellar_sdk import scval, xdr
from stellar_sdk.soroban_rpc import GetEventsResponse, GetTransactionResponse, GetTransactionsResponse

from sidx.chains.stellar.networks import PUBNET
from sidx.errors import SourceError
from sidx.testing import builders as b
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.ledger import Scanner
from tests.sources.test_event_files import expected_row, lines, reply

VALUES = [None, True, -(2**100), b"\xff\x00", scval.to_string(b"\xffa\\"), [1, [None]], {"a": b.account(1)}]
EVENTS = [
    json.loads(b.event_line(b.event(b.contract(1), "transfer", b.account(2), data=value), event_index=index))
    for index, value in enumerate(VALUES)
]
ENDS = {"latestLedger": 2000, "oldestLedger": 2, "latestLedgerCloseTime": 2, "oldestLedgerCloseTime": 1, "cursor": "c"}


def in_json(base64):
    return xdr.SCVal.from_xdr(base64).to_json_dict()


def with_json_values(event, topic_key, value_key):
    rest = {key: value for key, value in event.items() if key not in ("topic", "value")}
    return rest | {topic_key: list(map(in_json, event["topic"])), value_key: in_json(event["value"])}


def from_javascript(event):
    contract = {"_id": dict(enumerate(strkey.decode_contract(event["contractId"])))}
    return with_json_values(event, "topic", "value") | {"contractId": contract}


FROM_PYTHON = GetEventsResponse.model_validate({"events": EVENTS} | ENDS)
FORMS = {
    "xdrFormat json": json.dumps(reply([with_json_values(each, "topicJson", "valueJson") for each in EVENTS])),
    "Python SDK": FROM_PYTHON.model_dump_json(),
    "Python SDK, by alias": FROM_PYTHON.model_dump_json(by_alias=True),
    "Python SDK, events": "\n".join(json.dumps(each.model_dump(), default=str) for each in FROM_PYTHON.events),
    "JavaScript SDK": json.dumps(ENDS | {"events": list(map(from_javascript, EVENTS))}, indent=2),
    "gzip": gzip.compress(lines(EVENTS).encode()),
    "zstd": zstandard.compress(lines(EVENTS).encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(load, form):
    assert load(FORMS[form]) == list(map(expected_row, EVENTS))


def test_void_in_json_is_not_taken_for_base64(load):
    assert load(lines([EVENTS[0] | {"value": "void"}])) == [expected_row(EVENTS[0])]


def union(number, arm=None, value=None):
    return {"_switch": {"name": "case", "value": number}} | ({"_arm": arm, "_value": value} if arm else {"_arm": {}})


def buffer(content):
    return {"type": "Buffer", "data": list(content)}


def test_the_objects_of_older_javascript_sdks_are_read(load):
    amount = union(10, "i128", {"_attributes": {"hi": {"_value": "-1"}, "lo": {"_value": str(2**64 - 5)}}})
    contract = buffer(strkey.decode_contract(b.contract(1)))
    items = union(16, "vec", [amount, union(1), union(0, "b", True), union(18, "address", union(1, "id", contract))])
    value = union(17, "map", [{"_attributes": {"key": union(15, "sym", buffer(b"a")), "val": items}}])
    (row,) = load(lines([EVENTS[0] | {"value": value, "contractId": {"_id": contract}}]))
    assert row["body_xdr"] == b.val({"a": [scval.to_int128(-5), None, True, b.contract(1)]}).to_xdr_bytes()
    assert row["contract_id"] == b.contract(1)


def transactions_of(ledger):
    applied = getattr(ledger.meta, f"v{ledger.meta.v}").tx_processing
    return [
        {
            "status": "SUCCESS" if tx.successful else "FAILED",
            "txHash": tx_hash,
            "applicationOrder": order,
            "feeBump": False,
            "envelopeXdr": "",
            "resultXdr": each.result.result.to_xdr(),
            "resultMetaXdr": each.tx_apply_processing.to_xdr(),
            "events": {"contractEventsXdr": [[]]},
            "ledger": ledger.sequence,
            "createdAt": str(int(ledger.close_time.timestamp())),
        }
        for order, (tx, tx_hash, each) in enumerate(zip(ledger.transactions, ledger.tx_hashes, applied, strict=True), 1)
    ]


def busy_ledger(protocol):
    one, two = (b.event(b.contract(1), "transfer", data=amount) for amount in (5, 7))
    failed = b.transaction(one, successful=False, fee=100)
    return b.Chain(protocol=protocol).add(
        b.transaction(one, two, fee=300, refund=20),
        failed,
        b.transaction(two, fee=200, refund=10),
        b.transaction(one, meta=3),
    )


def comparable(rows):
    columns = ("tx_index", "op_index", "event_index", "ledger_close_time", "tx_hash_bytes", "contract_id", "body_xdr")
    return sorted(tuple(row[column] for column in columns) for row in rows)


def scanned(ledger):
    (scanner := Scanner(PUBNET)).add(ledger.meta.to_xdr_bytes(), batch=False)
    return comparable(scanner.take()["soroban_events"].to_pylist())


def meta_in_json(tx):
    return tx | {
        "resultMetaXdr": None,
        "resultMetaJson": xdr.TransactionMeta.from_xdr(tx["resultMetaXdr"]).to_json_dict(),
    }


STAMPS = {"latestLedgerCloseTimestamp": 2, "oldestLedgerCloseTimestamp": 1}
TRANSACTION_FORMS = {
    "getTransactions": lambda txs: json.dumps({"jsonrpc": "2.0", "result": {"transactions": txs} | ENDS}),
    "getTransaction": lambda txs: lines({"jsonrpc": "2.0", "result": ENDS | tx} for tx in txs),
    "xdrFormat json": lambda txs: json.dumps(list(map(meta_in_json, txs))),
    "Python SDK": lambda txs: GetTransactionsResponse(transactions=txs, **ENDS, **STAMPS).model_dump_json(),
    "Python SDK, singly": lambda txs: "".join(GetTransactionResponse(**tx, **ENDS).model_dump_json() for tx in txs),
}


@pytest.mark.parametrize("form", TRANSACTION_FORMS)
@pytest.mark.parametrize("protocol", [22, 23])
def test_transactions_give_the_events_of_their_ledger(load, form, protocol):
    ledger = busy_ledger(protocol)
    assert len(expected := scanned(ledger)) >= 3
    assert comparable(load(TRANSACTION_FORMS[form](transactions_of(ledger)))) == expected


def test_fee_events_that_cannot_be_numbered_are_counted(load, caplog):
    ledger = busy_ledger(23)
    assert comparable(load(lines(transactions_of(ledger)[2:3]))) == [row for row in scanned(ledger) if row[0] == 3]
    assert "left out fee events (2)" in caplog.text


def test_a_fee_bump_that_was_asked_for_by_its_inner_hash_gets_the_outer_one(load):
    ledger = b.Chain().add(b.transaction(b.event(b.contract(1), "a"), fee_bump=True))
    [stage] = ledger.meta.v2.tx_set.v1_tx_set.phases[1].parallel_txs_component.execution_stages
    envelope = stage.parallel_tx_execution_stage[0].dependent_tx_cluster[0]
    inner = ledger.meta.v2.tx_processing[0].result.result.result.inner_result_pair.transaction_hash
    (tx,) = transactions_of(ledger)
    assert comparable(load(lines([tx | {"txHash": inner.hash.hex(), "envelopeXdr": envelope.to_xdr()}]))) == scanned(
        ledger
    )


def result(**fields):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "result": fields})


OLD_CLI_KEYS = ("type", "ledger", "ledgerClosedAt", "id", "contractId", "topic", "value")
REFUSALS = [
    (json.dumps({key: EVENTS[0][key] for key in OLD_CLI_KEYS}, indent=2), "`txHash` is missing.*`stellar events`"),
    (lines([{"id": EVENTS[0]["id"], "prefix_topics": [], "params": {}}]), "`stellar events` has decoded"),
    (f"Event {EVENTS[0]['id']} [CONTRACT]:\n", "the text that `stellar events` prints"),
    ("Latest Ledger 5 at close time 1\n", "`stellar ledger fetch`.*--output json"),
    (lines([{"contract_event_xdr": "AAAA", "type": 1}]), "stellar-etl.*lacks the event's place"),
    (lines([{"closed_at": "", "ledger_sequence": 5, "tx_meta": ""}]), "stellar-etl"),
    ("transaction_hash,contract_event_xdr\n", "CSV from stellar-etl"),
    (b"PAR1\xff", "Parquet"),
    (b"PK\x03\x04\xff", "zip"),
    (str(FROM_PYTHON), "Python printout"),
    (str(EVENTS), "Python printout"),
    ("{\n  latestLedger: 5,\n", "JavaScript printout"),
    (EVENTS[0]["value"], "XDR in base64, but not of a whole ledger"),
    (b.event(b.contract(1), "a").to_json(), "`stellar xdr decode`"),
    (lines([EVENTS[0] | {"topic": ["transfer", b.account(1)]}]), "`topic` must be a list of XDR"),
    (lines([EVENTS[0] | {"value": {"amount": "5"}}]), "`value` must be a SCVal"),
    (gzip.compress(lines(EVENTS).encode())[:-9], "truncated"),
    (result(status="healthy", ledgerRetentionWindow=7), "getHealth"),
    (result(passphrase="a", protocolVersion=23), "getNetwork"),
    (result(sorobanInclusionFee={}), "getFeeStats"),
    (result(version="1", commitHash="a"), "getVersionInfo"),
    (result(entries=[], latestLedger=5), "getLedgerEntries"),
    (result(minResourceFee="5", events=[]), "simulateTransaction"),
    (result(minResourceFee="5", events=["AAAAAQ=="]), "simulateTransaction"),
    (result(status="PENDING", hash="ab"), "sendTransaction"),
    (result(id="ab", protocolVersion=22, sequence=5), "getLatestLedger"),
    (result(status="NOT_FOUND", events={}), "the RPC did not find"),
    (GetTransactionResponse(status="NOT_FOUND", txHash="", **ENDS).model_dump_json(), "the RPC did not find"),
    (result(resultMetaXdr="AAAA", status="SUCCESS"), "no valid `ledger`"),
    ('{"jsonrpc": "2.0", "result": "0x1"}', "`id` is missing"),
    ('{"jsonrpc": "2.0", "id": 1, "method": "getEvents"}', "a request"),
    ('{"_links": {}, "_embedded": {"records": []}}', "Horizon"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_form_that_lacks_the_data_is_named(load, content, cause):
    with pytest.raises(SourceError, match=f"saved.*{cause}"):
        load(content)
