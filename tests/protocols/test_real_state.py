"""What plugins read from calls and storage in the real ledgers, against stellar-sdk's reading of the same ledgers."""

import pytest
from stellar_sdk import Address, scval, xdr

from sidx import PUBNET
from sidx.authoring.checking.lake import check_lake
from sidx.authoring.matching import Matcher
from sidx.chains.choosing import open_store
from sidx.testing import decode
from sidx_kale import kale
from sidx_kale.fixtures import FARM
from sidx_soroswap.deployments import USDC, XLM
from tests.scanner.test_real_ledgers import read
from tests.shared import LEDGERS, needs_shared
from tests.support.sdk_rows import expected_rows

pytestmark = [needs_shared, pytest.mark.long]


@pytest.fixture(scope="module")
def decoded():
    return decode(["kale", "blend", "soroswap", "aquarius", "phoenix"], LEDGERS / "pubnet")


@pytest.fixture(scope="module")
def sdk():
    batches = [xdr.LedgerCloseMetaBatch.from_xdr_bytes(read(path)) for path in LEDGERS.glob("pubnet/*.xdr.zst")]
    metas = [
        meta
        for batch in sorted(batches, key=lambda each: each.start_sequence.uint32)
        for meta in batch.ledger_close_metas
    ]
    return expected_rows(metas, PUBNET, ["storage", "invocations"])


def native(raw):
    def plain(value):
        if isinstance(value, list):
            return list(map(plain, value))
        return value.address if isinstance(value, Address) else value.hex() if isinstance(value, bytes) else value

    value = scval.to_native(raw)
    return {key: plain(each) for key, each in value.items()} if isinstance(value, dict) else plain(value)


def calls(sdk, function):
    rows = [row for row in sdk["contract_invocations"] if row["contract_id"] == FARM and row["successful"]]
    return [(row, native(row["args_xdr"])) for row in rows if row["function"] == function.encode()]


def changes(sdk, name):
    """The key's other items and the value, or the last one, of each change under a key that starts with a name."""
    rows = [row for row in sdk["contract_storage"] if row["key_xdr"].startswith(b"\0\0\0\x10")]
    rows = [row for row in rows if row["key_xdr"][12:].startswith(scval.to_symbol(name).to_xdr_bytes())]
    return [(row, native(row["key_xdr"])[1:], native(row["after_xdr"] or row["before_xdr"])) for row in rows]


def test_kale_calls(decoded, sdk):
    plants, works, harvests = (calls(sdk, function) for function in ("plant", "work", "harvest"))
    assert decoded.pick("kale_plants", "ledger", "farmer", "stake") == [(row["ledger"], *args) for row, args in plants]
    assert decoded.pick("kale_works", "farmer", "hash", "nonce") == [tuple(args) for _, args in works]
    assert decoded.pick("kale_harvests", "farmer", "block", "reward", "batcher") == [
        (*args, native(row["result_xdr"]), row["caller"]) for row, args in harvests
    ]
    assert (len(plants), len(works), len(harvests)) == (156, 70, 14)
    assert None not in decoded.pick("kale_harvests", "batcher")
    assert decoded.failures == []


@pytest.mark.parametrize(
    ("table", "name", "key"),
    [
        ("kale_pail_changes", "Pail", ["farmer", "block"]),
        ("kale_block_changes", "Block", ["block"]),
        ("blend_reserve_changes", "ResData", ["asset"]),
    ],
)
def test_storage(decoded, sdk, table, name, key):
    contracts = set(decoded.pick(table, "contract_id"))
    expected = [
        {"ledger": row["ledger"], **dict(zip(key, items, strict=True)), **value}
        for row, items, value in changes(sdk, name)
        if row["contract_id"] in contracts
    ]
    assert expected
    assert [{column: row[column] for column in expected[0]} for row in decoded[table]] == expected


def test_direct_calls_are_not_missed_as_inner_ones(decoded):
    with open_store(decoded.location, None) as db:
        assert check_lake(Matcher(db, kale)).misses == []


def test_each_works_zeros_are_those_that_the_contract_counted(decoded):
    worked = decoded.pick("kale_works", "tx_hash", "farmer", "zeros")
    assert set(worked) <= set(decoded.pick("kale_pail_changes", "tx_hash", "farmer", "zeros"))


def test_blends_usdc_reserve(decoded):
    [(supplied, borrowed, apr)] = decoded.query(
        f"SELECT supplied, borrowed, borrow_apr FROM blend_reserves WHERE asset = '{USDC}'"
    )
    assert (round(supplied / 1e13, 1), round(borrowed / 1e13, 1), apr) == (55.2, 37.4, None)
    assert max(decoded.pick("blend_reserve_states", "ledger")) == 63092996
    assert set(decoded.pick("blend_tvl", "tvl")) == {None}


def test_stored_reserves_are_those_of_the_last_events(decoded):
    def stored(protocol):
        rows = decoded.pick("pool_reserves", "protocol", "pool", "token_index", "reserve")
        return {(pool, index): reserve for name, pool, index, reserve in rows if name == protocol}

    told = decoded.pick("aquarius_reserves", "contract_id", "token_index", "reserve")
    assert stored("aquarius") == {(pool, index): reserve for pool, index, reserve in told} != {}
    told = decoded.pick("soroswap_reserves", "contract_id", "new_reserve_0", "new_reserve_1")
    assert stored("soroswap") == {(pair, index): both[index] for pair, *both in told for index in (0, 1)} != {}
    phoenix = decoded.query("SELECT token, reserve FROM pool_reserves WHERE protocol = 'phoenix' ORDER BY token_index")
    assert phoenix == [(XLM, 35_866_998_199_207), (USDC, 8_357_775_633_297)]
