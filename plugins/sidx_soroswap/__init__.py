"""Soroswap: constant-product pairs made by a factory, and a router that chains them."""

import sidx
from sidx import I128, U32, Address, Const, Contracts, Each, Maybe, Nearest, OneOf, Sequence, Str, Xdr, fields
from sidx_soroswap import deployments as ids
from sidx_soroswap.tables import Admin, Liquidity, Pair, Reserves, Route, RoutedLiquidity, Share, Skim, Stored, Swap

factory = Contracts("factory", pubnet=ids.FACTORY, wasm=ids.FACTORY_WASM, first_ledger=50_746_266)
factories = factory | Contracts("early_factory", "Their code is not known.", pubnet=ids.EARLY_FACTORIES)
pair = Contracts("pair", pubnet=list(ids.PAIRS), discovered_by=Pair.pair, wasm=ids.PAIR_WASM)
router = Contracts("router", pubnet=ids.ROUTER, wasm=ids.ROUTER_WASM)
FACTORY, PAIR, ROUTER = Str("SoroswapFactory"), Str("SoroswapPair"), Str("SoroswapRouter")

LEGS = fields(Swap.amount_0_in, Swap.amount_0_out, Swap.amount_1_in, Swap.amount_1_out, Swap.to)
ROUTE = {"amounts": Each(Swap._amounts), "path": Each(Swap._path), "to": Swap._user}
MOVED = fields(Liquidity.amount_0, Liquidity.amount_1, Liquidity.liquidity, Liquidity.to)
MOVED |= fields(Liquidity.new_reserve_0, Liquidity.new_reserve_1)
STORED = [Stored.token_0, Stored.token_1, Stored.reserve_0, Stored.reserve_1]
PAIRS = [
    factories.event(FACTORY, "new_pair", data=fields(Pair.new_pairs_length, Pair.pair, Pair.token_0, Pair.token_1)),
    Sequence(
        Maybe(pair.event(PAIR, "sync", data={"new_reserve_0": Swap.reserve_0, "new_reserve_1": Swap.reserve_1})),
        pair.event(PAIR, "swap", data=LEGS),
        Maybe(Nearest(router.event(ROUTER, "swap", data=ROUTE), shared=True)),
        adjacent=True,
    ),
    pair.event(PAIR, "sync", data=fields(Reserves.new_reserve_0, Reserves.new_reserve_1)),
    pair.event(PAIR, OneOf(Liquidity.action, "deposit", "withdraw"), data=MOVED),
    Sequence(pair.event(PAIR, "skim", data=fields(Skim.skimmed_0, Skim.skimmed_1)), Maybe(pair.call("skim", Skim.to))),
    pair.event(OneOf(Share.kind, "mint"), Address, Share.to, data=Share.amount),
    pair.event(OneOf(Share.kind, "burn"), Share.from_, data=Share.amount),
    pair.event(OneOf(Share.kind, "transfer"), Share.from_, Share.to, data=Share.amount),
    pair.event(OneOf(Share.kind, "approve"), Share.from_, Share.to, data=[Share.amount, Share.expiration_ledger]),
    pair.instance({Const(U32, key): column for key, column in enumerate(STORED)}),
]

ROUTED = fields(RoutedLiquidity.pair, RoutedLiquidity.to, RoutedLiquidity.token_a, RoutedLiquidity.token_b)
ROUTED |= fields(RoutedLiquidity.amount_a, RoutedLiquidity.amount_b, RoutedLiquidity.liquidity)
LIMITED = OneOf(Route.function, "swap_exact_tokens_for_tokens", "swap_tokens_for_exact_tokens")
ROUTES = [
    Sequence(
        router.event(ROUTER, "swap", data={"amounts": Each(Route.amounts), "path": Each(Route.path), "to": Route.to}),
        Maybe(router.call(LIMITED, I128, Route.amount_limit, Xdr, Address, Route.deadline)),
    ),
    router.event(ROUTER, OneOf(RoutedLiquidity.action, "add", "remove"), data=ROUTED),
]

ADMINISTRATION = [
    factories.event(FACTORY, OneOf(Admin.action, "init"), data=fields(Admin.setter)),
    factories.event(FACTORY, OneOf(Admin.action, "fee_to"), data=fields(Admin.new, Admin.old, Admin.setter)),
    factories.event(FACTORY, OneOf(Admin.action, "setter"), data=fields(Admin.new, Admin.old)),
    factories.event(FACTORY, OneOf(Admin.action, "fees"), data=fields(Admin.fees_enabled)),
    router.event(ROUTER, OneOf(Admin.action, "init"), data=fields(Admin.factory)),
]

# A swap without a direction has no price, and any two of its legs would invent one.
TRADES = """SELECT *, contract_id AS pool, coalesce(end_user, `to`) AS trader,
    token_in AS token_sold, amount_in AS amount_sold, token_out AS token_bought, amount_out AS amount_bought
FROM soroswap_swaps WHERE amount_in IS NOT NULL"""
RESERVES = """SELECT contract_id AS pool, token_index, token, reserve, as_of, is_whole FROM soroswap_stored_reserves
ARRAY JOIN [0, 1] AS token_index, [token_0, token_1] AS token, [reserve_0, reserve_1] AS reserve"""
SEEDS = [(address, *tokens) for address, tokens in ids.PAIRS.items()]

soroswap = sidx.Protocol(
    "soroswap",
    "Constant-product pairs made by a factory, and a router that chains them.",
    parsers=[*PAIRS, *ROUTES, *ADMINISTRATION],
    seeds=[sidx.Seeds(Pair.pair, Pair.token_0, Pair.token_1, pubnet=SEEDS)],
    views=[
        sidx.Latest("soroswap_stored_reserves", Stored, history=False),
        sidx.Contribution(sidx.DexTrade, TRADES),
        sidx.Contribution(sidx.PoolReserve, RESERVES),
    ],
    queries={"Volume by token": "SELECT token_in, count(), sum(amount_in) FROM soroswap_swaps GROUP BY ALL"},
)


@sidx.hookimpl
def register_protocols() -> list[sidx.Protocol]:
    return [soroswap]
