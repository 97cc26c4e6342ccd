"""The scanner on real ledgers, from protocol 11 on."""

import base64
import json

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


def passphrase_of(path):
    return {"pubnet": PUBNET, "testnet": TESTNET}.get(path.parent.name, "(V) (;,,;) (V)")


def read(path):
    return zstandard.ZstdDecompressor().stream_reader(path.read_bytes()).read()


def test_every_sample_is_compared():
    assert len(FILES) == 109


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
