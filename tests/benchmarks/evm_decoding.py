"""Backfills of EVM plugins, on lakes of synthetic logs. As a script, it makes those lakes and runs the baselines."""

import hashlib
import os
import shutil
import sys
import time
from pathlib import Path

from tests.benchmarks.harness import ROOT, Line, cached, figure, memory, require, timed

LOGS_PER_BLOCK = 1000
FIRST_BLOCK = 1000
PYTHON_SAMPLE = 100_000
FACTORY = "0x5c69bee701ef814a2b6a3edd4b1652cb9cc5aa6f"


def _skewed(salt, count):
    """One of so many numbers. As on a real chain, a few are very common, and most are rare."""
    return f"toUInt64(pow({count}, cityHash64(number, '{salt}') / exp2(64)))"


def _address(key):
    return f"substring(SHA256(toString({key})), 1, 20)"


def _text(address):
    return f"concat('0x', lower(hex({address})))"


def _word(address):
    return f"leftPad({address}, 32, '\\0')"


def _amount(value):
    return f"substring(reverse(reinterpretAsFixedString(toUInt256({value}))), 1, 32)"


_AMOUNT = "bitShiftRight(reinterpretAsUInt128(sipHash128(number)), 48 + number % 60)"
_FROM, _TO = (_word(_address(_skewed(salt, 5_000_000))) for salt in ("from", "to"))
_PAIR = _address("-1 - toInt64(intDiv(number, 2))")
# For each kind of lake: a log's emitter, signature, second and third topics, and data.
LOGS = {
    "transfers": (
        _text(_address(_skewed("token", 20_000))),
        "'Transfer(address,address,uint256)'",
        _FROM,
        _TO,
        _amount(_AMOUNT),
    ),
    # A pair's creation, and then its one swap.
    "pairs": (
        f"if(number % 2, {_text(_PAIR)}, '{FACTORY}')",
        "if(number % 2, 'Swap(address,uint256,uint256,uint256,uint256,address)', "
        "'PairCreated(address,address,address,uint256)')",
        _FROM,
        _TO,
        f"if(number % 2, concat({', '.join(map(_amount, [5, 0, 0, 4]))}), concat({_word(_PAIR)}, {_amount('number')}))",
    ),
}


def make_lake(location, kind, count, first=0):
    """Empty blocks are ingested, and the logs are then put under their commits: as JSON they would be 7 GB."""
    from sidx import Indexer
    from sidx.testing import evm

    first, count = int(first), int(count)
    chain, folder = evm.Chain(first=FIRST_BLOCK), Path(f"{location}-blocks")
    chain.add_empty(-(-(first + count) // LOGS_PER_BLOCK))
    contract, signature, second, third, data = LOGS[kind]
    block = f"{FIRST_BLOCK} + intDiv(number, {LOGS_PER_BLOCK})"
    columns = {
        "ledger": "blocks.ledger",
        "ledger_close_time": "blocks.ledger_close_time",
        "block_hash_bytes": "blocks.hash_bytes",
        "tx_hash_bytes": "SHA256(concat('transaction', toString(intDiv(number, 2))))",
        "tx_index": f"intDiv(number % {LOGS_PER_BLOCK}, 2)",
        "event_index": f"number % {LOGS_PER_BLOCK}",
        "contract_id": contract,
        "topic_count": "3",
        "topic_0_bytes": f"substring(keccak256(toLowCardinality({signature})), 1, 32)",
        "topic_1_bytes": second,
        "topic_2_bytes": third,
        "data_bytes": data,
        "_attempt": "blocks._attempt",
    }
    with Indexer(location, network="ethereum") as indexer:
        indexer.ingest(evm.write_recordings(folder, chain[first // LOGS_PER_BLOCK :]), datasets=["logs"])
        db = indexer.writer()
        db.command(
            f"INSERT INTO _evm_logs ({', '.join(columns)}) SELECT {', '.join(columns.values())} "
            f"FROM numbers({first}, {count}) AS logs JOIN _ledgers AS blocks ON toUInt32({block}) = blocks.ledger"
        )
    shutil.rmtree(folder)


def copy_logs(location):
    from sidx.chains.choosing import open_store

    with open_store(location, None) as db:
        db.command("CREATE TABLE copied AS _evm_logs")
        db.command("INSERT INTO copied SELECT * FROM _evm_logs")


def eth_abi_alone(location):
    """Prints the seconds that it takes for a sample, which is neither read nor stored in that time."""
    from eth_abi import decode

    from sidx.chains.choosing import open_store

    with open_store(location, None) as db:
        sample = f"SELECT topic_1_bytes, topic_2_bytes, data_bytes FROM _evm_logs LIMIT {PYTHON_SAMPLE}"
        rows = db.rows(sample, binary=True)
    started = time.perf_counter()
    decoded = [decode(["address", "address", "uint256"], b"".join(row)) for row in rows]
    print(len(decoded) / (time.perf_counter() - started))


def _script(*arguments):
    return timed(sys.executable, "-m", __name__, *arguments, variables={"PYTHONPATH": str(ROOT)})


def _copy_lake(bench, kind, count):
    from sidx.chains.evm.chain import EVM

    layout = hashlib.sha256(repr([(each.name, each.columns, each.indexes) for each in EVM.tables]).encode())
    lake = cached(f"evm {kind} {count} {layout.hexdigest()[:8]}", lambda path: _script("make_lake", path, kind, count))
    shutil.copytree(lake, bench.db, symlinks=True)
    os.sync()  # Or the backfill's first fsync would wait for the copy.


def erc20(bench):
    _copy_lake(bench, "transfers", count := bench.scaled(10_000_000))
    run = bench.sidx("plugin", "backfill", "erc20")
    [totals] = bench.rows(f"SELECT count(), sum({_AMOUNT}) FROM numbers({count})")
    require("totals", bench.rows("SELECT count(), toUInt128(sum(amount)) FROM erc20_transfers"), [totals])
    python, copy = float(_script("eth_abi_alone", bench.db).output), _script("copy_logs", bench.db)
    plain = f"a plain copy: {figure(count / copy.seconds)}; eth-abi alone: {figure(python)}"
    yield Line(f"Backfill of {count:,} erc20 events", count / run.seconds, "events/s", 2_000_000, baseline=plain)
    yield memory(run, at_most=2000)


def many_pairs(bench):
    """About as many as Uniswap V2 has on Ethereum."""
    pairs = bench.scaled(500) * LOGS_PER_BLOCK
    _copy_lake(bench, "pairs", 2 * pairs)
    run = bench.sidx("plugin", "backfill", "uniswap_v2")
    yield Line(f"Backfill of uniswap_v2 with {pairs:,} pairs", run.seconds, "s")
    yield memory(run, at_most=2000)
    _script("make_lake", bench.db, "pairs", 2, 2 * pairs)
    yield Line("… one more pair", bench.sidx("plugin", "backfill", "uniswap_v2").seconds, "s")
    require("count of trades with their tokens", bench.count("dex_trades WHERE token_sold IS NOT NULL"), pairs + 1)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
