"""Times one call of the Python API, in a process of its own. Run as `calls.py NAME DATABASE ARGUMENT...`.

It prints the seconds of the call, with the imports and the opening that it causes, and a result to check.
"""

import json
import sys
import time
from pathlib import Path

import sidx

PLUGIN = "blend"


def ingest(indexer, lake, last):
    return indexer.ingest(lake, last=int(last)).loaded.count


def backfill(indexer):
    return indexer.backfill(PLUGIN).ledgers.count


def follow(indexer, lake, last):
    committed = []
    indexer.follow(lake, last=int(last), after_commit=lambda *commit: committed.append(commit))
    return max(ledger for plugin, _, ledger in committed if plugin == PLUGIN)


def status(indexer):
    return indexer.status().events


def validate(indexer):
    return indexer.validate().ok


def repair(indexer, lake):
    return indexer.repair(lake).reloaded.count


def inspect(indexer, contract):
    return sum(shape.count for shape in indexer.inspect(contract).shapes)


def new_plugin(indexer, folder, contract):
    return len(indexer.new_plugin("made", folder, contracts=[contract]).rows)


def check_plugin(indexer):
    return indexer.check_plugin(PLUGIN).problems


def capture_fixtures(indexer, folder):
    return indexer.capture_fixtures(PLUGIN, folder).operations


def plugin_sql(indexer):
    return "INSERT INTO" in indexer.plugin_sql(PLUGIN)


def plugin_docs(indexer, folder):
    return "An example row" in indexer.plugin_docs(folder, PLUGIN)[0].read_text()


def rows(indexer, sql):
    return sum(1 for _ in indexer.query(sql).rows())


def batches(indexer, sql):
    return sum(map(len, indexer.query(sql).batches()))


def arrow(indexer, sql):
    return len(indexer.query(sql).arrow())


def pandas(indexer, sql):
    return len(indexer.query(sql).pandas())


def write(indexer, sql, path):
    import pyarrow.parquet

    indexer.query(sql).write(path)
    return pyarrow.parquet.read_metadata(path).num_rows


def write_lake(_, folder, count):
    from sidx.testing import builders as b

    chain = b.Chain()
    for ledger in range(int(count) // 10):
        chain.add(*(_supply(ledger) for _ in range(10)))
    return 10 * len(list(b.write_lake(Path(folder), chain).rglob("*.zst")))


def decode(_, folder):
    from sidx.testing import builders as b
    from sidx.testing import decode

    return len(decode(PLUGIN, folder, contracts={"pool": [b.contract("pool")]})["blend_actions"])


def decode_cases(_, count):
    from sidx.testing import builders as b
    from sidx.testing import decode_cases

    cases = {str(amount): [_supply(amount)] for amount in range(int(count))}
    found = decode_cases(PLUGIN, cases, contracts={"pool": [b.contract("pool")]})
    return sum(found(case, "blend_actions", "amount") == [int(case)] for case in cases)


def _supply(amount):
    from sidx.testing import builders as b

    return b.event(b.contract("pool"), "supply", b.contract("asset"), b.account(amount), data=[amount, 1])


if __name__ == "__main__":
    name, location, *arguments = sys.argv[1:]
    with sidx.Indexer(location) as indexer:
        started = time.perf_counter()
        result = globals()[name](indexer, *arguments)
        print(json.dumps([time.perf_counter() - started, result]))
