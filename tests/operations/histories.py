"""Synthetic histories of the market plugin, and ways to compare what a database made of them."""

import random
import time

from sidx.testing import builders as b
from tests.support.market import CODE, REGISTRY

FIRST = 100
FACTORY, POOL = b.contract("factory"), b.contract("pool")
LAKE_VIEWS = ("ledgers", "soroban_events", "contract_calls", "contract_versions", "contract_storage")
PATIENCE_SECONDS = 60


def steady_history(count, first=FIRST):
    """One swap in each ledger, of the ledger's number. The first ledger also makes the pool."""
    chain = b.Chain(first=first)
    making = [b.event(REGISTRY, "factory", data=FACTORY), b.event(FACTORY, "pool", "xlm", data=POOL)]
    for ledger in range(first, first + count):
        chain.add(*making * (ledger == first), b.transaction(b.sighting(POOL, CODE["v1"]), swap(POOL, ledger)))
    return chain


def swap(pool, amount):
    return b.event(pool, "swap", data=[amount, -amount])


def tangled_history(seed, count):
    """Contracts that emit before anything names them, upgrades, rare sightings, look-alikes and wrong shapes."""
    dice, chain = random.Random(seed), b.Chain(first=FIRST)
    factories = [b.contract(f"factory {n}") for n in range(3)]
    code = {b.contract(f"pool {n}"): CODE["v1"] for n in range(5)}

    def upgrade(pool):
        old, code[pool] = code[pool], dice.choice([*CODE.values(), *CODE.values(), "03" * 32])
        return b.upgrade(pool, old, code[pool]) if old != code[pool] else b.sighting(pool, old)

    weighted = {
        # The last factory is never named, so its pools are look-alikes.
        lambda pool: b.event(REGISTRY, "factory", data=dice.choice(factories[:-1])): 1,
        lambda pool: b.event(dice.choice(factories), "pool", dice.choice(["xlm", "usd", "eur"]), data=pool): 2,
        lambda pool: b.transaction(b.call(pool, "swap"), swap(pool, dice.randrange(1, 10**6))): 10,
        lambda pool: b.event(pool, "swap", data="everything"): 1,
        lambda pool: b.sighting(pool, code[pool]): 1,
        upgrade: 1,
    }
    for _ in range(count):
        happenings = dice.choices(list(weighted), list(weighted.values()), k=dice.randrange(6))
        chain.add(*(happen(dice.choice(list(code))) for happen in happenings))
    return chain


def decoded_rows(db, plugin="market"):
    queries = {table: f"SELECT * FROM {plugin}_{table}" for table in ("factories", "pools", "swaps")}
    queries["failures"] = f"SELECT * EXCEPT plugin FROM decode_failures WHERE plugin = '{plugin}'"
    return {name: sorted(db.rows(sql), key=repr) for name, sql in queries.items()}


def all_rows(db):
    return decoded_rows(db) | {view: sorted(db.rows(f"SELECT * FROM {view}"), key=repr) for view in LAKE_VIEWS}


def swaps(db):
    return [sold for (sold,) in db.rows("SELECT sold FROM market_swaps ORDER BY ledger")]


def eventually(holds):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
