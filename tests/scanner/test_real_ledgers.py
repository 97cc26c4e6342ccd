"""The scanner on real ledgers, from protocol 11 on."""

import base64
import json
from collections import Counter

import pytest
import zstandard
from stellar_sdk import xdr

from sidx.testing.builders import PUBNET, TESTNET
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.ledger import Scanner
from tests.shared import LEDGERS, needs_shared
from tests.support.sdk_rows import expected_rows, taken_rows

pytestmark = needs_shared

FILES = sorted(LEDGERS.glob("*/*.xdr.zst"))
FIRST_CONSECUTIVE = 63092982
KALE = "CDL74RF5BLYR2YBLCCI7F5FB6TPSCLKEJUBSD2RSVWZ4YHF3VMFAIGWA"


def passphrase_of(path):
    return {"pubnet": PUBNET, "testnet": TESTNET}.get(path.parent.name, "(V) (;,,;) (V)")


def read(path):
    return zstandard.ZstdDecompressor().stream_reader(path.read_bytes()).read()


def test_every_sample_is_compared():
    assert len(FILES) == 109


@pytest.mark.slow
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.name[10:-8]}")
def test_rows_equal_those_of_the_sdk(path):
    data, scanner = read(path), Scanner(passphrase_of(path))
    scanner.add(data, batch=True)
    metas = xdr.LedgerCloseMetaBatch.from_xdr_bytes(data).ledger_close_metas
    assert taken_rows(scanner) == expected_rows(metas, passphrase_of(path))


@pytest.mark.parametrize(
    ("datasets", "events"),
    [(["fees"], 7456), (["classic"], 8841), (["soroban"], 210), (["fees", "classic", "soroban"], 16507)],
)
def test_pubnet_events_by_dataset(datasets, events):
    scanner = Scanner(PUBNET, datasets)
    for path in LEDGERS.glob("pubnet/*.xdr.zst"):
        scanner.add(read(path), batch=True)
    assert len(scanner.take()["soroban_events"]) == events


@pytest.fixture(scope="module")
def pubnet():
    scanner = Scanner(PUBNET)
    for path in sorted(LEDGERS.glob("pubnet/*.xdr.zst"), reverse=True):
        scanner.add(read(path), batch=True)
    return taken_rows(scanner)


def test_pubnet_counts(pubnet):
    txs, calls = pubnet["transactions"], pubnet["contract_invocations"]
    assert len(txs) == 7062
    assert sum(not tx["successful"] for tx in txs) == 3454
    assert sum(tx["fee_payer"] != tx["source"] for tx in txs) == 883
    assert Counter(fill["venue"] for fill in pubnet["classic_trades"]) == {"order_book": 862, "pool": 1073}
    lines = [row for row in pubnet["balance_changes"] if row["asset"] != "native"]
    assert Counter(None in (row["before"], row["after"]) for row in lines) == {False: 8902, True: 41}
    assert (len(calls), sum(call["depth"] > 0 for call in calls)) == (898, 321)
    harvests = [call["depth"] for call in calls if (call["contract_id"], call["function"]) == (KALE, b"harvest")]
    assert harvests == [1] * 14
    assert sum(len(call["event_indexes"]) for call in calls) == 210
    assert not any(ledger["lacks_invocations"] for ledger in pubnet["ledgers"])


def test_each_balance_goes_on_from_the_change_before_and_fees_are_what_was_paid(pubnet):
    def position(row):
        return row["ledger"], row["tx_index"], row["op_index"], row["change_index"]

    balances, paid = {}, Counter()
    for row in sorted(pubnet["balance_changes"], key=position):
        if row["ledger"] >= FIRST_CONSECUTIVE:
            key = row["holder"], row["asset"]
            assert balances.get(key, row["before"]) == row["before"]
            balances[key] = row["after"]
        if row["tx_index"] in (0, 1048575) or row["op_index"] == 4095:
            paid[row["tx_hash_bytes"]] += row["before"] - row["after"]
    assert len(balances) > 2000
    assert paid == {tx["tx_hash_bytes"]: tx["fee"] for tx in pubnet["transactions"]}


def test_a_bare_ledger_from_rpc_equals_the_same_ledger_from_a_lake():
    item = json.loads((LEDGERS / "rpc/getLedgers-item-pubnet-30000000.json").read_text())
    scanner = Scanner(PUBNET)
    scanner.add(base64.b64decode(item["metadataXdr"]), batch=False)
    [ledger] = taken_rows(scanner)["ledgers"]
    scanner.add(read(LEDGERS / "pubnet/FE363C7F--30000000.xdr.zst"), batch=True)
    assert taken_rows(scanner)["ledgers"] == [ledger]
    assert ledger["hash_bytes"].hex() == item["hash"]


def test_a_pubnet_ledger_is_not_taken_for_testnet():
    with pytest.raises(WireError, match="ledger 26154623 is of another network"):
        Scanner(TESTNET).add(read(LEDGERS / "pubnet/FE70E980--26154623.xdr.zst"), batch=True)
