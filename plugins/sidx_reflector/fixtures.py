"""Synthetic Reflector updates: calls from before v6, then calls with their events."""

from sidx.testing import builders as b
from sidx_reflector.deployments import CEX, DEX, FX, WASM

OLD, V6, V7 = (WASM[version][-1] for version in ("before_v6", "v6", "v7"))
TOKENS = [b.contract(name) for name in ("first", "second", "third")]
PERIOD = 300_000
START = 1_700_000_100_000


def old_call(oracle: str, time: int, prices: list[int], assets: list[b.Value]) -> b.Transaction:
    def instance(last: int) -> dict[b.Value, b.Value]:
        return {b.string("admin"): b.account(1), b.string("assets"): assets, b.string("last_timestamp"): b.u64(last)}

    return b.transaction(
        b.call(oracle, "set_price", prices, b.u64(time)),
        b.instance_storage(oracle, OLD, instance(time - PERIOD), instance(time)),
    )


def update(oracle: str, time: int, prices: dict[str, int]) -> b.Effect:
    return b.event(oracle, "REFLECTOR", "update", b.u64(time), data={"update_data": list(prices.items())})


def new_call(oracle: str, time: int, prices: dict[str, int]) -> b.Transaction:
    masked = {"mask": bytes([2 ** len(prices) - 1]), "prices": list(prices.values())}
    return b.transaction(b.call(oracle, "set_price", masked, b.u64(time)), update(oracle, time, prices))


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(
        old_call(DEX, START, [11, 0, 13, 0], [["Stellar", token] for token in TOKENS]),
        old_call(CEX, START, [21, 22], [["Other", "BTC"], ["Other", "XLM"]]),
    )
    chain.add(b.upgrade(DEX, OLD, V6), b.upgrade(CEX, OLD, V7), b.sighting(FX, V7))
    chain.add(
        new_call(DEX, START + PERIOD, {TOKENS[0]: 31, TOKENS[1]: 32}),
        new_call(CEX, START + PERIOD, {"BTC": 100_000 * 10**14}),
        new_call(FX, START + PERIOD, {"EUR": 51, "XAU": 52}),
    )
    return chain
