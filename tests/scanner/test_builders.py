"""The test kit's builders, checked against stellar-sdk."""

import doctest
import json

import pytest
import zstandard
from stellar_sdk import StrKey, TransactionBuilder, scval, xdr

from sidx.testing import builders as b
from tests.support.sdk_rows import body_of, envelopes_of, expected_rows

TOKEN = b.contract(1)


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(b) == (0, 4)


def test_addresses_are_valid_and_depend_only_on_their_name():
    assert StrKey.is_valid_ed25519_public_key(b.account(1))
    assert StrKey.is_valid_contract(TOKEN)
    assert b.contract(1) == TOKEN != b.contract(2)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, scval.to_void()),
        (True, scval.to_bool(True)),
        (-5, scval.to_int128(-5)),
        ("swap", scval.to_symbol("swap")),
        (TOKEN, scval.to_address(TOKEN)),
        (b"\xff", scval.to_bytes(b"\xff")),
        ([b.u32(1)], scval.to_vec([scval.to_uint32(1)])),
        ({"b": 2, "a": 1}, scval.to_struct({"a": scval.to_int128(1), "b": scval.to_int128(2)})),
    ],
)
def test_python_values_become_scvals(value, expected):
    assert b.val(value) == expected


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="no SCVal form"):
        b.val(1.5)
    with pytest.raises(ValueError, match="at most one top-level call"):
        b.operation(b.call(TOKEN, "a"), b.call(TOKEN, "b"))
    with pytest.raises(ValueError, match="either operations or the effects"):
        b.transaction(b.operation(), b.event(TOKEN))


@pytest.mark.parametrize("fee_bump", [False, True])
def test_transaction_hashes_are_those_that_the_sdk_signs(fee_bump):
    ledger = b.Chain(passphrase=b.TESTNET).add(b.transaction(b.call(TOKEN, "mint"), fee=100, fee_bump=fee_bump))
    [envelope] = envelopes_of(body_of(ledger.meta))
    assert ledger.tx_hashes == [TransactionBuilder.from_xdr(envelope.to_xdr(), b.TESTNET).hash_hex()]


def test_ledgers_are_chained_and_another_seed_is_another_chain():
    first, second = b.Chain().add_empty(2)
    assert body_of(second.meta).ledger_header.header.previous_ledger_hash.hash.hex() == first.hash
    assert b.Chain().add().hash == first.hash != b.Chain(seed=1).add().hash


@pytest.mark.parametrize(
    ("layout", "name", "count"),
    [
        ((1, 64000), "FFFFFFFF--0-63999/FFFFFFF7--8.xdr.zst", 1),
        ((4, 2), "FFFFFFF7--8-15/FFFFFFF7--8-11.xdr.zst", 2),
        ((1, 1), "FFFFFFF7--8.xdr.zst", 1),
    ],
)
def test_a_lake_is_laid_out_as_sep_54_says(tmp_path, layout, name, count):
    ledgers = b.Chain(first=7).add_empty(3)
    b.write_lake(tmp_path, ledgers, *layout)
    batch = xdr.LedgerCloseMetaBatch.from_xdr_bytes(zstandard.decompress((tmp_path / name).read_bytes()))
    assert batch.ledger_close_metas == [ledger.meta for ledger in ledgers[1 : 1 + count]]
    assert json.loads((tmp_path / ".config.json").read_text())["ledgersPerBatch"] == layout[0]


def test_event_lines_agree_with_the_ledger():
    chain = b.Chain(first=3)
    chain.add(b.transaction(b.event(TOKEN), successful=False), b.event(TOKEN, "mint", data=5))
    [line], [row] = map(json.loads, b.event_lines(chain)), expected_rows([chain[0].meta], b.PUBNET)["soroban_events"]
    assert line["id"] == f"{3 * 2**32 + 2 * 2**12:019}-0000000000"
    assert (line["contractId"], line["txHash"]) == (TOKEN, row["tx_hash_bytes"].hex())
    assert (line["topic"], line["value"]) == ([b.sym("mint").to_xdr()], b.i128(5).to_xdr())
