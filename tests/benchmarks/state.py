"""The current state: one key of a `Latest` view among millions of changes, and one address's balances."""

import time

from sidx import I128, U32, Contracts, Indexer, Latest, Protocol, Row
from sidx.chains.stellar.datasets import lifetimes, storage
from sidx.lake.state import Lake
from sidx.projector import Projector
from sidx.testing import builders as b
from tests.benchmarks.harness import Line, figure, replayed_lake, require

BANK, LEDGERS = b.contract("bank"), 1000


class Vault(Row, table="bank_changes"):
    number = U32()
    debt = I128()


bank = Protocol(
    "bank",
    parsers=[Contracts("bank", pubnet=[BANK]).storage(["Vault", Vault.number], Vault.debt)],
    views=[Latest("bank_vaults", Vault, key=Vault.number)],
)


def latest(bench):
    """Synthetic changes. Persistent entries change 100 times each, and temporary ones 4 times, each extending them."""
    changes, chain = bench.scaled(10_000_000), b.Chain(first=2)
    chain.add_empty(LEDGERS)
    source = b.write_lake(bench.scratch / "source", chain)
    for durability, keys in (("persistent", changes // 100), ("temporary", changes // 4)):
        with Indexer(db=bench.scratch / durability) as indexer:
            indexer.ingest(source)
            db, key = indexer.writer(), keys // 2
            _add_changes(db, durability, changes, keys)
            Projector(db, bank).backfill()
            found, seconds = _timed(db, f"SELECT debt FROM bank_vaults WHERE number = {key}")
            expected, by_hand = _timed(db, f"SELECT argMax(debt, ledger) FROM bank_changes WHERE number = {key}")
            require("debt", found, expected)
            counted, for_all = _timed(db, "SELECT count() FROM bank_vaults")
            require("keys", counted, [(keys,)])
        baseline = f"argMax over the changes, blind to removals: {figure(by_hand)} s"
        yield Line(f"One key of `Latest` over {changes:,} {durability} changes", seconds, "s", None, 0.5, baseline)
        yield Line(f"… all {keys:,} keys", for_all, "s")


def balances(bench):
    ledgers = bench.scaled(10_000)
    bench.ingest_afresh(replayed_lake(ledgers))
    bench.sidx("plugin", "backfill", "sep41")
    with Indexer(db=bench.db) as indexer:
        db = indexer.writer()
        [(holder, changes)] = db.rows(
            "SELECT holder, count() FROM balance_changes GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1"
        )
        found, seconds = _timed(db, f"SELECT token, amount FROM balances WHERE holder = '{holder}' ORDER BY token")
        expected, by_hand = _timed(
            db,
            "SELECT token, argMax(tuple(after), (ledger, change_index)).1 AS amount FROM balance_changes "
            f"WHERE holder = '{holder}' GROUP BY token HAVING amount IS NOT NULL ORDER BY token",
        )
        require("balances", found, expected)
        _, decimals = _timed(db, "SELECT contract_id, decimals FROM tokens")
    job = f"`balances` of the busiest address ({changes:,} changes) in {ledgers:,} real ledgers"
    yield Line(job, seconds, "s", at_most=1, baseline=f"argMax over `balance_changes` alone: {figure(by_hand)} s")
    yield Line("… every token's decimals", decimals, "s")


def _add_changes(db, durability, changes, keys):
    """Straight into the lake's tables, since no builder makes ten million in time."""
    [(_, commit)] = Lake.read(db).headers
    key, value = (b.val(each).to_xdr_bytes()[:-4].hex() for each in (["Vault", b.u32(0)], 0))
    word = "reverse(toFixedString(reinterpretAsFixedString(toUInt32({})), 4))".format
    rows = (
        f"(SELECT 2 + intDiv(number * {LEDGERS}, {changes}) AS ledger, 1 + number % 100000 AS tx_index, "
        f"'{BANK}' AS contract_id, concat(x'{key}', {word(f'number % {keys}')}) AS key_xdr, "
        f"concat(x'{value}', {word('number')}) AS after_xdr FROM numbers({changes}))"
    )
    db.command(
        f"INSERT INTO {storage.TABLE.storage} "
        "(ledger, tx_index, contract_id, key_xdr, after_xdr, durability, _attempt) "
        f"SELECT *, '{durability}', {commit.attempt} FROM {rows}"
    )
    db.command(
        f"INSERT INTO {lifetimes.TABLE.storage} (ledger, tx_index, key_hash_bytes, live_until, _attempt) "
        f"SELECT ledger, tx_index, {storage.TABLE.entries.expiry.subject}, ledger + {LEDGERS}, {commit.attempt} "
        f"FROM {rows}"
    )


def _timed(db, sql):
    started = time.perf_counter()
    return db.rows(sql, settings={"use_query_condition_cache": 0}), time.perf_counter() - started
