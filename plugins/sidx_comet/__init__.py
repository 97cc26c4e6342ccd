"""Comet: weighted pools of two to eight tokens. A pool is also its own LP token."""

import sidx
from sidx import I128, U32, Address, Array, Bool, Bytes, Contracts, Each, Maybe, OneOf, Row, Sequence, Symbol, fields
from sidx_comet import deployments as ids


class Pool(Row, table="comet_pools"):
    """A pool made by the factory in `contract_id`. Its terms are known where the factory was called directly."""

    pool = Address()
    controller = Address()
    tokens = Array(Address())
    weights = Array(I128(), "They add up to 10,000,000.")
    balances = Array(I128(), "The opening balances, for which 100 LP tokens are minted with no event.")
    swap_fee = I128("7 decimals.", optional=True)


class Swap(Row, table="comet_swaps"):
    """One swap in the pool `contract_id`."""

    caller = Address("Often a router.")
    token_in = Address()
    token_out = Address()
    amount_in = I128("In the token's base units, with the fee.")
    amount_out = I128()
    is_self_swap = Bool("A token for itself, which v1 allows. It has no price.", sql="token_in = token_out")


class Liquidity(Row, table="comet_liquidity"):
    """One token put into the pool `contract_id` or taken out. No event tells how many LP tokens were minted."""

    kind = Symbol("join_pool and exit_pool have a row for each of the pool's tokens, deposit and withdraw have one.")
    direction = Symbol("add or remove.", sql="if(kind IN ('join_pool', 'deposit'), 'add', 'remove')")
    caller = Address("Blend's backstop deposits whenever its rewards are claimed.")
    token = Address()
    amount = I128("In the token's base units.")
    lp_burnt = I128("For a withdraw. That of an exit is the burn before it in comet_lp_events.", optional=True)


class Share(Row, table="comet_lp_events"):
    """An event of a pool as an LP token. Mints have none, so these do not add up to the supply."""

    kind = Symbol("transfer, burn or approve.")
    from_ = Address("In the burn of an exit or a withdraw, the pool itself.")
    to = Address("For an approval, the spender.", optional=True)
    amount = I128("7 decimals.")
    expiration_ledger = U32(optional=True)


class Record(Row, table="comet_stored_reserve_changes"):
    """Each token of each pool, as the pool stores it. No event tells these, and a `gulp` changes them with none."""

    token = Address()
    token_index = U32()
    reserve = I128("In the token's base units.")
    weight = I128("A pool's weights add up to 10,000,000.")


factory = Contracts("factory", pubnet=ids.FACTORY, wasm=ids.FACTORY_WASM, immutable=True)
pool = Contracts(
    "pool",
    "Anyone can deploy a pool without the factory, so whatever runs a pool's code is one.",
    pubnet=ids.POOLS,
    discovered_by=Pool.pool,
    wasm=ids.POOL_WASM,
    members_by_wasm=True,
    immutable=True,
    first_ledger=51_499_545,
)

TERMS = [Each(Pool.tokens), Each(Pool.weights), Each(Pool.balances), Pool.swap_fee]
SWAPPED = {"token_amount_in": Swap.amount_in, "token_amount_out": Swap.amount_out}
ADDED = {"caller": Liquidity.caller, "token_amount_in": Liquidity.amount, "token_in": Liquidity.token}
REMOVED = {"caller": Liquidity.caller, "token_amount_out": Liquidity.amount, "token_out": Liquidity.token}
RECORD = {"balance": Record.reserve, "index": Record.token_index, "scalar": I128, "weight": Record.weight}
TRADES = """SELECT *, contract_id AS pool, caller AS trader,
    token_in AS token_sold, amount_in AS amount_sold, token_out AS token_bought, amount_out AS amount_bought
FROM comet_swaps WHERE NOT is_self_swap"""

comet = sidx.Protocol(
    "comet",
    "Weighted pools of two to eight tokens, such as the BLND:USDC pool that backs Blend.",
    parsers=[
        Sequence(
            factory.event("LOG", "NEW_POOL", data={"caller": Pool.controller, "pool": Pool.pool}),
            Maybe(factory.call("new_c_pool", Bytes, Address, *TERMS)),
        ),
        pool.event("POOL", "swap", data=fields(Swap.caller, Swap.token_in, Swap.token_out) | SWAPPED),
        pool.event("POOL", OneOf(Liquidity.kind, "join_pool", "deposit"), data=ADDED),
        pool.event("POOL", OneOf(Liquidity.kind, "exit_pool"), data=REMOVED),
        pool.event("POOL", OneOf(Liquidity.kind, "withdraw"), data=REMOVED | {"pool_amount_in": Liquidity.lp_burnt}),
        pool.event(OneOf(Share.kind, "transfer"), Share.from_, Share.to, data=Share.amount),
        pool.event(OneOf(Share.kind, "burn"), Share.from_, data=Share.amount),
        pool.event(OneOf(Share.kind, "approve"), Share.from_, Share.to, data=[Share.amount, Share.expiration_ledger]),
        pool.storage(["AllRecordData"], sidx.Entries(Record.token, RECORD)),
    ],
    views=[
        sidx.Latest("comet_stored_reserves", Record, Record.token, history=False),
        sidx.Contribution(sidx.DexTrade, TRADES),
        sidx.Contribution(sidx.PoolReserve, "SELECT *, contract_id AS pool FROM comet_stored_reserves"),
    ],
    queries={"Swaps by pool": "SELECT contract_id, count(), countIf(is_self_swap) FROM comet_swaps GROUP BY ALL"},
)


@sidx.hookimpl
def register_protocols() -> list[sidx.Protocol]:
    return [comet]
