"""Every parser of every Stellar plugin: calls, storage and routers too. The lakes repeat the plugins' own fixtures."""

import runpy
from importlib import import_module

from sidx.registry import Registry
from sidx.testing import builders as b
from tests.benchmarks.harness import FIRST_LEDGER, Line, baseline, cached, figure, memory, require
from tests.shared import SHARED

WIDTH, LENGTH = 10, 500
"""A fixture stands so many times in a ledger, and that ledger so many times in the lake."""


def every_parser(bench):
    plugins = [each for each in Registry.load().protocols.values() if each.parsers and each.language.chain == "stellar"]
    names, length = [each.name for each in plugins], bench.scaled(LENGTH)

    def rows_with(repeats):
        bench.ingest_afresh(_lake(names, 1, repeats))
        bench.sidx("plugin", "backfill", *names)
        return _rows(bench, plugins)

    alone, once = rows_with(0), rows_with(1)
    run, total = bench.ingest_afresh(_lake(names, WIDTH, length)), bench.count("transactions")
    yield Line(f"Ingest of {total:,} transactions that fit every parser", total / run.seconds, "tx/s")
    copy = (
        f"a plain copy of events: {figure(bench.count('soroban_events') / baseline('copy_events', bench.db).seconds)}"
    )
    for plugin in plugins:
        run, rows = bench.sidx("plugin", "backfill", plugin.name), _rows(bench, [plugin])
        require("rows", rows, {table: alone[table] + WIDTH * length * (once[table] - alone[table]) for table in rows})
        written = sum(rows.values())
        yield Line(f"… backfill of {written:,} rows of {plugin.name}", written / run.seconds, "rows/s", baseline=copy)
        yield memory(run, at_most=2000)


def _rows(bench, plugins):
    counts = [f"SELECT '{table.name}' AS name, count() FROM {table.name}" for each in plugins for table in each.tables]
    return {name: int(count) for name, count in bench.rows(" UNION ALL ".join(counts))}


def _lake(plugins, width, length):
    """After each ledger of a plugin's fixtures come its repeats, so that they meet the same members and versions."""

    def bodies():
        chain = b.Chain()
        for ledger in (each for name in plugins for each in import_module(f"sidx_{name}.fixtures").ledgers()):
            yield _body(chain.add(*ledger.transactions))
            repeated = [each for each in ledger.transactions if not any(map(_sets_code, each.operations))]
            yield from [_body(chain.add(*repeated * width))] * length

    write_lake = runpy.run_path(str(SHARED / "tools" / "make_lake.py"))["write_lake"]
    return cached(f"fixtures {width} {length}", lambda path: write_lake(path, FIRST_LEDGER, bodies()))


def _sets_code(operation):
    """No chain deploys or upgrades a contract in every ledger."""
    made = (change.created.data.contract_data for change in operation.changes.ledger_entry_changes if change.created)
    return any(each and each.val.instance for each in made) or any(e.type.name == "SYSTEM" for e in operation.events)


def _body(ledger):
    """What follows the header."""
    return ledger.meta.to_xdr_bytes().partition(ledger.meta.v2.ledger_header.to_xdr_bytes())[2]
