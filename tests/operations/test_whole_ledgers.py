"""Transactions, invocations, trades, balances, code and lifetimes, through the lake's commands."""

import hashlib

import pytest

from sidx.testing import builders as b

ALICE, BOB, TOKEN, USDC = b.account("alice"), b.account("bob"), b.contract("token"), b.asset("USDC")
TABLES = [
    "transactions",
    "contract_invocations",
    "classic_trades",
    "balance_changes",
    "contract_code",
    "contract_lifetimes",
]
COUNTS = "SELECT " + ", ".join(f"(SELECT count() FROM {table})" for table in TABLES)
MEMOS = "é", 2**64 - 1, b"\xab" * 32, None


def history(**options):
    chain = b.Chain(first=100, **options)
    for number, memo in enumerate(MEMOS):
        does = [b.call(b.contract("inner"), "g"), b.upload(bytes([number])), b.lifetime(TOKEN, number, after=999)]
        call = b.invocation(TOKEN, "f", does=[*does, b.event(TOKEN, "done")])
        trade = b.operation(b.fill("native", 10, USDC, 2), b.balance(ALICE, USDC, number, number + 1))
        chain.add(b.transaction(call, source=ALICE, fee_payer=BOB, memo=memo), trade)
    return chain


@pytest.fixture
def source(workdir):
    return b.write_lake(workdir / "source", history())


def test_datasets_are_added_to_a_lake_and_their_lost_rows_are_found_and_read_again(indexer, source):
    db = indexer.writer()
    indexer.ingest(source, datasets=["soroban"])
    assert db.rows(COUNTS) == [(0,) * 6]
    indexer.ingest(source, datasets=["transactions", "trades"])
    indexer.ingest(source, datasets=["invocations", "balance_changes", "code", "lifetimes"])
    assert db.rows(COUNTS) == (whole := [(8, 8, 4, 4, 4, 4)])
    assert indexer.validate().ok
    assert db.rows(
        "SELECT memo_type, memo, length(inner_hash) FROM transactions WHERE tx_index = 1 ORDER BY ledger"
    ) == [
        ("text", "é", 64),
        ("id", str(2**64 - 1), 64),
        ("hash", "ab" * 32, 64),
        ("none", None, 64),
    ]
    assert db.rows(f"SELECT ledger FROM contract_lifetimes WHERE key_hash = '{b.key_hash(TOKEN, 1)}'") == [(101,)]

    for table in TABLES:
        db.command(f"ALTER TABLE _{table} DELETE WHERE ledger = 102 SETTINGS mutations_sync = 2")
    assert [str(problem.span) for problem in indexer.validate().problems] == ["102"] * 6
    assert str(indexer.repair(source).reloaded) == "102"
    assert db.rows(COUNTS) == whole


def test_a_source_without_diagnostics_is_not_taken_for_one_without_calls(sidx, indexer, workdir, source):
    bare = history(diagnostics=False)
    bare.add(b.operation(classic=True))
    indexer.ingest(b.write_lake(workdir / "bare", bare))
    assert "not in source: 5 ledgers (100-104): their meta has no diagnostics" in sidx("status").stdout
    indexer.ingest(source, force=True)
    assert "not in source: 1 ledger (104)" in sidx("status").stdout
    assert indexer.writer().rows("SELECT count(), countIf(is_cut_short) FROM contract_invocations") == [(8, 0)]


def test_code_outlives_keep(indexer, source):
    db = indexer.writer()
    indexer.follow(source, 100, 103, plugins=["market"], keep=1)
    assert db.rows(COUNTS) == [(2, 2, 1, 1, 4, 1)]
    hashes = sorted(hashlib.sha256(bytes([number])).hexdigest() for number in range(4))
    assert [each for (each,) in db.rows("SELECT wasm_hash FROM contract_code ORDER BY 1")] == hashes
    assert indexer.validate().ok
