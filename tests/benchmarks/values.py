"""`scval_json` on real event bodies and on one large value, beside stellar-sdk."""

import json
import time

from stellar_sdk import scval, xdr

from sidx import Indexer
from sidx_decoders.stellar.scval.wire import words
from tests.benchmarks.harness import Line, figure, require
from tests.shared import LEDGERS


def scval_json(bench):
    with Indexer(bench.db) as indexer:
        indexer.ingest(LEDGERS / "pubnet")
        bodies = [row.body_xdr for row in indexer.query("SELECT body_xdr FROM soroban_events")]
        nested = [body for body in bodies if body[3] in (16, 17)]
        for title, sample, count, target in (
            ("real event bodies", bodies, bench.scaled(5_000_000), 500_000),
            ("those that are a Vec or a Map", nested, bench.scaled(200_000), None),
        ):
            rows, seconds = _in_sql(indexer, sample, count)
            baseline = f"stellar-sdk: {figure(len(sample) / _in_python(sample))}"
            yield Line(f"scval_json of {rows:,} {title}", rows / seconds, "a CPU-s", at_least=target, baseline=baseline)
        large = [words(16, 1, 8_190) + words(3, 7) * 8_190]
        rows, seconds = _in_sql(indexer, large, bench.scaled(1_000))
        baseline = f"stellar-sdk: {figure(1000 * _in_python(large))} ms"
        yield Line("scval_json of a value of 64 KB", 1000 * seconds / rows, "CPU-ms", baseline=baseline)


def _in_sql(indexer, sample, count):
    """The rows, and the CPU time of the whole query, with its planning."""
    db = indexer.writer()
    db.command("CREATE OR REPLACE TABLE bodies (body String) ENGINE = MergeTree ORDER BY ()")
    listed = f"SELECT unhex(arrayJoin({[body.hex() for body in sample]})) AS body"
    copies = -(-count // len(sample))
    db.command(f"INSERT INTO bodies SELECT body FROM numbers({copies}) AS copy, ({listed}) AS sample ORDER BY number")
    db.command("OPTIMIZE TABLE bodies FINAL")
    started = time.process_time()
    [(rows, spelt)] = indexer.query("SELECT count(), countIf(scval_json(body) != '') FROM bodies")
    seconds = time.process_time() - started
    require("number of values that have JSON", spelt, rows)
    return rows, seconds


def _in_python(sample):
    started = time.process_time()
    for body in sample:
        json.dumps(scval.to_native(xdr.SCVal.from_xdr_bytes(body)), default=str, skipkeys=True)
    return time.process_time() - started
