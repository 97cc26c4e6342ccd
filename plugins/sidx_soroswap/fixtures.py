"""A synthetic history with one input for each parser. No two fields of an event are equal."""

from sidx.testing import builders as b
from sidx_soroswap import deployments as ids

PAIR, TOKEN_0, TOKEN_1 = b.contract("pair"), b.contract("token 0"), b.contract("token 1")
ALICE, BOB, SETTER = b.account("alice"), b.account("bob"), b.account("setter")


def of_factory(name: str, factory: str = ids.FACTORY, **body: b.Value) -> b.Effect:
    return b.event(factory, b.string("SoroswapFactory"), name, data=body)


def of_pair(pair: str, name: str, **body: b.Value) -> b.Effect:
    return b.event(pair, b.string("SoroswapPair"), name, data=body)


def of_router(name: str, **body: b.Value) -> b.Effect:
    return b.event(ids.ROUTER, b.string("SoroswapRouter"), name, data=body)


def new_pair(pair: str, token_0: str, token_1: str, factory: str = ids.FACTORY) -> b.Effect:
    return of_factory("new_pair", factory, new_pairs_length=b.u32(195), pair=pair, token_0=token_0, token_1=token_1)


def sync(pair: str, reserve_0: int, reserve_1: int) -> b.Effect:
    return of_pair(pair, "sync", new_reserve_0=reserve_0, new_reserve_1=reserve_1)


def swap(pair: str, paid: tuple[int, int], received: tuple[int, int], to: str) -> b.Effect:
    legs = {"amount_0_in": paid[0], "amount_1_in": paid[1], "amount_0_out": received[0], "amount_1_out": received[1]}
    return of_pair(pair, "swap", to=to, **legs)


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(
        new_pair(PAIR, TOKEN_0, TOKEN_1),
        new_pair(b.contract("early pair"), ids.XLM, ids.USDC, ids.EARLY_FACTORIES[0]),
        of_factory("init", setter=SETTER),
        of_factory("fee_to", setter=SETTER, old=ALICE, new=BOB),
        of_factory("setter", old=SETTER, new=ALICE),
        of_factory("fees", fees_enabled=True),
        of_router("init", factory=ids.FACTORY),
    )
    chain.add(_liquidity("deposit", "add"), _liquidity("withdraw", "remove"))
    chain.add(
        b.transaction(
            b.call(ids.ROUTER, "swap_exact_tokens_for_tokens", 100, 45, [TOKEN_0, TOKEN_1], ALICE, b.u64(2**63 + 1)),
            sync(PAIR, 2100, 950),
            swap(PAIR, (100, 0), (0, 50), ALICE),
            of_router("swap", amounts=[100, 50], path=[TOKEN_0, TOKEN_1], to=ALICE),
        ),
        b.transaction(sync(PAIR, 2040, 980), swap(PAIR, (0, 30), (60, 0), BOB)),
        b.transaction(b.call(PAIR, "skim", BOB), of_pair(PAIR, "skim", skimmed_0=7, skimmed_1=8)),
    )
    chain.add(
        b.event(PAIR, "mint", PAIR, ALICE, data=11),
        b.event(PAIR, "transfer", ALICE, BOB, data=12),
        b.event(PAIR, "approve", BOB, ALICE, data=[13, b.u32(14)]),
        b.event(PAIR, "burn", BOB, data=15),
    )
    tokens = {b.u32(0): TOKEN_0, b.u32(1): TOKEN_1}
    before, after = (tokens | {b.u32(2): first, b.u32(3): second} for first, second in [(16, 17), (18, 19)])
    chain.add(b.instance_storage(PAIR, ids.PAIR_WASM, before, after))
    return chain


def _liquidity(action: str, routed: str) -> b.Transaction:
    return b.transaction(
        of_pair(PAIR, action, amount_0=1, amount_1=2, liquidity=3, new_reserve_0=4, new_reserve_1=5, to=ALICE),
        of_router(routed, amount_a=2, amount_b=1, liquidity=3, pair=PAIR, to=ALICE, token_a=TOKEN_1, token_b=TOKEN_0),
    )
