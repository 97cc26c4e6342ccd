"""A week of one protocol from an RPC, with `--only`. The events are synthetic, and the node is on loopback."""

import json
import random
from collections import Counter
from datetime import timedelta

from sidx.testing import builders as b
from sidx.testing.chains import START_TIME
from sidx_blend import deployments as ids
from tests.benchmarks.harness import FIRST_LEDGER, Line, memory, require
from tests.support.rpc_server import RpcServer, header_fields

WEEK, PAGE_LEDGERS = 120_960, 20
INTERVAL = timedelta(seconds=5)


class Week(dict):
    """Empty ledgers, which are built only if they are read, as they are to find where `7d` starts."""

    def __init__(self, ledgers):
        super().__init__(dict.fromkeys(range(FIRST_LEDGER, FIRST_LEDGER + ledgers)))

    def __getitem__(self, sequence):
        return b.Chain(first=sequence, start_time=close_time(sequence)).add().meta.to_xdr_bytes()


def close_time(ledger):
    return START_TIME + INTERVAL * (ledger - FIRST_LEDGER)


def week_of_blend(node, ledgers, count):
    """The listed pools, and two that the factory makes within the week. Returns the sum of the amounts."""
    dice, asset, users = random.Random(0), b.contract("asset"), [b.account(f"user {n}") for n in range(500)]
    made = {b.contract(f"new pool {n}"): FIRST_LEDGER + ledgers * n // 3 for n in (1, 2)}
    events = [(ledger, b.event(ids.FACTORY_V2, "deploy", data=pool)) for pool, ledger in made.items()]
    pools, total = dict.fromkeys(ids.POOLS["v2"], FIRST_LEDGER) | made, 0
    for pool, born in dice.choices(list(pools.items()), k=count - len(made)):
        total += (amount := dice.randrange(10**12))
        event = b.event(pool, dice.choice(["supply", "borrow", "repay"]), asset, dice.choice(users), data=[amount, 1])
        events.append((dice.randrange(born, FIRST_LEDGER + ledgers), event))
    lines = (b.event_line(each, at, order, close_time=close_time(at)) for order, (at, each) in enumerate(events, 1))
    node.contracts.add_events(map(json.loads, lines))
    for pool, born in pools.items():
        node.contracts.add_instance(pool, ids.POOL_WASM["v2"][0], born)
    return total


def seven_days(bench):
    ledgers, count = bench.scaled(WEEK), bench.scaled(50_000)
    with RpcServer({}, describe=header_fields) as node:
        node.ledgers, node.contracts.read_ledgers = Week(ledgers), lambda first, beyond: []
        total = week_of_blend(node, ledgers, count)
        loading = bench.ingest_afresh(node.url, "--only", "blend", "--from", "7d")
    decoding, requests = bench.sidx("plugin", "backfill", "blend"), Counter(each["method"] for each in node.requests)
    [(rows, amount)] = bench.rows("SELECT count(), sum(amount) FROM blend_actions")
    require("actions", (int(rows), int(amount)), (count - 2, total))
    bench.sidx("validate")
    job, kinds = f"Seven days of Blend, {count:,} events", ", ".join(f"{n} {name}" for name, n in requests.items())
    whole = f"whole ledgers: {-(-ledgers // PAGE_LEDGERS):,}. These: {kinds}"
    yield Line(f"{job}: `ingest --only`", requests.total(), "requests", at_most=99, baseline=whole)
    spent = f"`ingest` alone: {loading.seconds:.1f}, at 10 requests a second"
    yield Line("… and `plugin backfill`", loading.seconds + decoding.seconds, "s", at_most=20, baseline=spent)
    yield memory(loading)
