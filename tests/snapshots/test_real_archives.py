"""Checkpoints that stellar-core wrote, against the totals published with them and against stellar-sdk."""

import gzip
import json

import pytest
from stellar_sdk import Address, Asset, StrKey, xdr

from sidx import Indexer
from sidx.testing import builders as b
from tests.shared import SHARED, needs_shared
from tests.support.archives import path_of

pytestmark = needs_shared
ARCHIVES = SHARED / "data" / "archives"


def test_testnet_has_its_entries_and_all_its_lumens(workdir):
    with Indexer(network="testnet") as indexer:
        report, rows = indexer.snapshot(ARCHIVES / "testnet-p22", 9983), indexer.reader().rows
        stored = rows(
            "SELECT countIf(asset = 'native'), countIf(asset != 'native'), sumIf(after, asset = 'native'), "
            "(SELECT count() FROM _base_contract_versions), (SELECT countIf(wasm_hash IS NULL) FROM "
            "_base_contract_versions), (SELECT countIf(wasm_hash = lower(hex(SHA256(wasm)))) FROM _base_contract_code) "
            "FROM _base_balance_changes"
        )
        lumens = Asset.native().contract_id(b.TESTNET)
        held = rows(
            f"SELECT key_xdr, after_xdr FROM _base_contract_storage WHERE contract_id = '{lumens}'", binary=True
        )
    in_contracts = sum(
        xdr.SCVal.from_xdr_bytes(value).map.sc_map[0].val.i128.lo.uint64 for key, value in held if b"Balance" in key
    )
    assert stored == [(11_888, 9_822, 999_999_829_170_165_247, 294, 20, 98)]
    assert report.entries == {
        "account": 11_888,
        "trustline": 9_822,
        "offer": 8,
        "data": 22,
        "claimable_balance": 2,
        "pool": 7,
        "contract_data": 4_069,
        "instance": 294,
        "code": 98,
        "setting": 14,
        "lifetime": 4_167,
    }
    header = report.header
    assert (report.stroops["pool"], in_contracts, header.fee_pool) == (57_979_482_093, 97_110_000_100, 15_740_352_560)
    assert report.stroops.total() + in_contracts + header.fee_pool == header.total_coins == 10**18


@pytest.mark.slow
def test_a_snapshot_alone_gives_every_holder_and_passes_the_audit(sidx):
    lumens = f"SELECT sum(amount), min(is_whole) FROM balances WHERE token = '{Asset.native().contract_id(b.TESTNET)}'"
    sidx("--network", "testnet", "snapshot", ARCHIVES / "testnet-p22", "--at", 9983)
    assert "decoded the base of state" in sidx("plugin", "backfill", "sep41").stdout
    assert [(int(total), is_whole) for total, is_whole in sidx.rows(lumens)] == [
        (10**18 - 57_979_482_093 - 15_740_352_560, True)
    ]
    assert "No gaps or damage in the base of state" in sidx("validate").stdout
    sidx("snapshot", ARCHIVES / "testnet-p22")
    assert "is behind the base of state. Run `sidx plugin backfill sep41`" in sidx("status").stdout
    sidx("validate", code=1)


@pytest.mark.slow
def test_every_row_is_as_the_sdk_reads_it(workdir):
    balances, values, lifetimes = {}, {}, {}
    for ledger, data in _oldest_first(ARCHIVES / "testnet-p22"):
        if each := data.account or data.trust_line:
            key = StrKey.encode_ed25519_public_key(each.account_id.account_id.ed25519.uint256), _asset(data)
            balances[key] = ledger and (ledger, each.balance.int64)
        elif each := data.contract_data:
            owner = Address.from_xdr_sc_address(each.contract).address
            key = owner, each.durability.value, each.key.to_xdr_bytes()
            values[key] = ledger and (ledger, each.val.to_xdr_bytes())
        elif each := data.ttl:
            lifetimes[(each.key_hash.hash,)] = ledger and (ledger, each.live_until_ledger_seq.uint32)
    with Indexer(network="testnet") as indexer:
        assert indexer.snapshot(ARCHIVES / "testnet-p22").ledger == 10047
        for expected, columns, table in [
            (balances, "holder, asset, ledger, after", "balance_changes"),
            (values, "contract_id, toInt8(durability), key_xdr, ledger, after_xdr", "contract_storage"),
            (lifetimes, "key_hash_bytes, ledger, live_until", "contract_lifetimes"),
        ]:
            wanted = [_as_bytes(key + value) for key, value in expected.items() if value]
            if expected is values:  # An account's nonce belongs to no contract.
                wanted = [(b"" if owner.startswith(b"G") else owner, *rest) for owner, *rest in wanted]
            assert sorted(indexer.reader().rows(f"SELECT {columns} FROM _base_{table}", binary=True)) == sorted(wanted)


def _oldest_first(archive):
    """Each record's ledger and entry, or for a tombstone None and its key."""
    levels = json.loads((archive / ".well-known/stellar-history.json").read_text())["currentBuckets"]
    for name in [level[half] for level in levels for half in ("curr", "snap") if int(level[half], 16)][::-1]:
        with gzip.open(archive / path_of("bucket", name, "xdr.gz")) as file:
            while head := file.read(4):
                record = xdr.BucketEntry.from_xdr_bytes(file.read(int.from_bytes(head) % 2**31))
                if entry := record.live_entry:
                    yield entry.last_modified_ledger_seq.uint32, entry.data
                elif record.dead_entry:
                    yield None, record.dead_entry


def _asset(data):
    if data.account:
        return "native"
    if pool := data.trust_line.asset.liquidity_pool_id:
        return StrKey.encode_liquidity_pool(pool.pool_id.hash)
    asset = Asset.from_xdr_object(xdr.Asset.from_xdr_bytes(data.trust_line.asset.to_xdr_bytes()))
    return f"{asset.code}:{asset.issuer}"


def _as_bytes(row):
    return tuple(each.encode() if isinstance(each, str) else each for each in row)


def test_the_first_protocol_has_no_metadata_and_no_mark_of_creation(workdir):
    with Indexer() as indexer:
        report = indexer.snapshot(ARCHIVES / "pubnet-p1", 1214271)
    assert report.entries == {"account": 6_766, "trustline": 89, "offer": 28}
    assert report.stroops.total() + report.header.fee_pool - report.header.total_coins == 1_945_655_045_587


def test_an_empty_hot_list_is_hashed_from_protocol_23_on(workdir):
    with Indexer(network="testnet") as indexer:
        report = indexer.snapshot(ARCHIVES / "tiny-v2")
    assert (report.header.bucket_list_hash.hex()[:16], report.entries) == ("af1e8c3bd8df6bbd", {"account": 1})
