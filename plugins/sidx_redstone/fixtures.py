"""Synthetic RedStone batches: one wholly accepted, one in part and in the early shape, and one not at all."""

from sidx import PUBNET
from sidx.testing import builders as b
from sidx_redstone import adapter

[ADAPTER] = adapter.listed[PUBNET]
UPDATER = b.account("updater")
SIGNED = 1_700_000_000_000
PAYLOAD = b"signed"


def item(price: int, signed: int = SIGNED) -> b.Value:
    return {"package_timestamp": b.u64(signed), "price": b.u256(price), "write_timestamp": b.u64(SIGNED + 9_000)}


def request(*feeds: str, contract: str = ADAPTER, caller: str = UPDATER, function: str = "write_prices") -> b.Effect:
    return b.call(contract, function, caller, [b.string(feed) for feed in feeds], PAYLOAD)


def accepted(*items: b.Value, emitter: str = ADAPTER, **more: b.Value) -> b.Effect:
    body = b.val({"updated_feeds": items, "updater": UPDATER, **more})
    return b.event(emitter, "REDSTONE", data=body.to_xdr_bytes())


def stored(feed: str, after: b.Value, contract: str = ADAPTER) -> b.Effect:
    return b.storage(contract, b.string(feed), item(1, SIGNED - 60_000), after)


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(
        b.transaction(
            request("BTC", "EUROC/EUR"),
            accepted(item(101), item(102)),
            stored("EUROC/EUR", item(102)),
            stored("BTC", item(101)),
            b.storage(ADAPTER, ["Feed", b.string("BTC")], after={"price_data": [item(101)]}),
        ),
        b.transaction(
            request("ETH", "USDC", "XLM", "PYUSD"),
            accepted(item(103), item(103), payload=PAYLOAD),
            stored("PYUSD", item(103)),
            b.storage(ADAPTER, b.string("ETH"), item(99), item(99)),
            stored("USDC", item(103)),
        ),
        b.transaction(request("XLM"), accepted()),
    )
    chain.add(b.storage(ADAPTER, b.string("RETIRED"), before=item(9)))
    inner = b.invocation(ADAPTER, "write_prices", UPDATER, [b.string("XLM")], PAYLOAD, does=[accepted(item(104))])
    chain.add(b.invocation(b.contract("relayer"), "relay", does=[inner, stored("XLM", item(104))]))
    return chain
