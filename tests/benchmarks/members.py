"""A plugin with very many members: Soroswap, with synthetic pairs that its four lookups read."""

import json

from sidx import Indexer
from sidx.testing import builders as b
from tests.benchmarks.harness import FIRST_LEDGER, Line, cached, figure, memory, require

PAIRS_PER_LEDGER = 100
DISCOVERIES = 3


def _lines(numbers, factory):
    """For each pair its creation and one swap. Only the addresses differ, so they are put into two built events."""
    tokens = {"token_0": b.contract("token 0"), "token_1": b.contract("token 1")}
    amounts = {"amount_0_in": 5, "amount_1_in": 0, "amount_0_out": 0, "amount_1_out": 4, "to": b.account("trader")}
    swap = json.loads(b.event_line(b.event(factory, b.string("SoroswapPair"), "swap", data=amounts), FIRST_LEDGER))
    for number in numbers:
        pair, ledger, place = b.contract(number), FIRST_LEDGER + number // PAIRS_PER_LEDGER, number % PAIRS_PER_LEDGER
        terms = {"new_pairs_length": b.u32(number), "pair": pair, **tokens}
        made = b.event(factory, b.string("SoroswapFactory"), "new_pair", data=terms)
        line = json.loads(b.event_line(made, ledger, place + 1, 0, 0))
        swapped = {"contractId": pair, "id": line["id"][:-1] + "1", "topic": swap["topic"], "value": swap["value"]}
        yield from (json.dumps(each) + "\n" for each in (line, line | swapped))


def _stored(bench):
    [sizes] = bench.rows(
        "SELECT (SELECT count() FROM _contexts) AS contexts, "
        "(SELECT sum(total_bytes) FROM system.tables WHERE name IN ('_contexts', '_lists')) AS bytes"
    )
    return tuple(map(int, sizes))


def members(bench):
    with Indexer(bench.scratch / "none") as indexer:
        protocol = indexer.protocol("soroswap")
    factory, count = next(iter(protocol.listed(protocol.roles["factory"], b.PUBNET))), bench.scaled(100_000)
    events = cached(f"pairs-{count}.jsonl", lambda path: path.write_text("".join(_lines(range(count), factory))))
    bench.ingest_afresh(events)
    run = bench.sidx("plugin", "backfill", "soroswap")
    require("count of swaps with their tokens", bench.count("soroswap_swaps WHERE token_in IS NOT NULL"), count)
    opening = f"`sidx query 'SELECT 1'`: {figure(bench.sidx('query', 'SELECT 1').seconds)} s"
    yield Line(f"Backfill with {count:,} members and four lookups", run.seconds, "s", baseline=opening)
    yield memory(run, at_most=1200)

    contexts, size = _stored(bench)
    for turn in range(1, DISCOVERIES + 1):
        (later := bench.scratch / "later.jsonl").write_text("".join(_lines([count + turn * PAIRS_PER_LEDGER], factory)))
        bench.sidx("ingest", later)
        run = bench.sidx("plugin", "backfill", "soroswap")
    later_contexts, later_size = _stored(bench)
    require("count of stored contexts", later_contexts, contexts)
    yield Line("… one more discovery", run.seconds, "s")
    job = f"… stored members and lookups, after {DISCOVERIES} discoveries"
    yield Line(job, later_size / size, "x", at_most=1.1, baseline=f"before them: {figure(size / 1e6)} MB")
