"""Synthetic calls of Band's contract, with the storage changes that its source would make."""

from sidx import PUBNET
from sidx.testing import builders as b
from sidx_band import reference

[BAND] = reference.listed[PUBNET]
RELAYER, ADMIN = b.account("relayer"), b.account("admin")
TIME = 1_700_000_000


def batch(request: int, time: int = TIME, **rates: int) -> list[b.Value]:
    return [[[symbol, b.u64(rate)] for symbol, rate in rates.items()], b.u64(time), b.u64(request)]


def entry(rate: int, request: int, time: int = TIME) -> b.Value:
    return {"rate": b.u64(rate), "request_id": b.u64(request), "resolve_time": b.u64(time)}


def stored(symbol: str, before: b.Value, after: b.Value) -> b.Effect:
    return b.storage(BAND, ["RefData", symbol], before, after, temporary=True)


def ledgers() -> b.Chain:
    chain = b.Chain()
    newer = entry(90, 12, TIME + 5)
    chain.add(
        b.transaction(
            b.call(BAND, "relay", RELAYER, *batch(11, BTC=61_000 * 10**9, USD=10**9, ETH=2_500 * 10**9, XLM=10**8)),
            stored("XLM", None, entry(10**8, 11)),
            stored("ETH", newer, newer),
            stored("BTC", entry(80, 10, TIME - 60), entry(61_000 * 10**9, 11)),
        ),
        b.transaction(
            b.call(BAND, "force_relay", *batch(13, TIME - 9, ETH=2_400 * 10**9)),
            stored("ETH", newer, entry(2_400 * 10**9, 13, TIME - 9)),
        ),
    )
    chain.add(
        b.call(BAND, "init", ADMIN, *map(b.u32, [1, 2, 3, 4])),
        b.call(BAND, "add_relayers", [RELAYER, b.contract("bot")]),
        b.call(BAND, "remove_relayers", []),
        b.call(BAND, "transfer_admin", b.account("heir")),
        b.call(BAND, "update_ttl_config", *map(b.u32, [5, 6, 7, 8])),
        b.transaction(b.call(BAND, "delist", ["XLM", "DOGE"]), stored("XLM", entry(10**8, 11), None)),
        b.call(BAND, "upgrade", bytes(range(32))),
        b.invocation(b.contract("multisig"), "execute", does=[b.call(BAND, "remove_relayers", [RELAYER, ADMIN])]),
    )
    return chain
