"""The pools' reserves, which no event tells."""

from sidx import I128, U32, Address, Const, Contracts, Contribution, Latest, PoolReserve, Row, Step, Symbol, fields


class Stored(Row, table="phoenix_stored_reserve_changes"):
    """The entries that hold a pool's tokens and reserves. pool_reserves puts them together."""

    entry = Symbol("config, a or b. A stable pool has them all in one, its instance.")
    token_a, token_b = Address(optional=True), Address(optional=True)
    reserve_a, reserve_b = I128(optional=True), I128(optional=True)


def reserve_parsers(pool: Contracts) -> list[Step]:
    key_a, key_b, config = Const(U32, 1), Const(U32, 2), {**fields(Stored.token_a, Stored.token_b), ...: ...}
    stable = {key_a: Stored.reserve_a, key_b: Stored.reserve_b, "CONFIG": config}
    return [
        pool.storage(key_a, Stored.reserve_a, set={Stored.entry: "a"}),
        pool.storage(key_b, Stored.reserve_b, set={Stored.entry: "b"}),
        pool.storage("CONFIG", config, set={Stored.entry: "config"}),
        pool.instance(stable, set={Stored.entry: "instance"}),
    ]


# A late lake lacks the config. A pool refuses tokens that are not in the order of their bytes, so any swap names them.
RESERVES = """
SELECT contract_id AS pool, token_index, coalesce(named, arrayElementOrNull(swapped, token_index + 1)) AS token,
    reserve, as_of, is_whole
FROM (
    SELECT contract_id, min(as_of) AS as_of, min(is_whole) AS is_whole,
        [any(token_a), any(token_b)] AS tokens, [any(reserve_a), any(reserve_b)] AS reserves
    FROM phoenix_stored_reserves GROUP BY contract_id
) AS pools
LEFT JOIN (
    SELECT contract_id, arraySort(each -> tryBase32Decode(each), any([sell_token, buy_token])) AS swapped
    FROM phoenix_swaps GROUP BY contract_id
) AS swaps USING contract_id
ARRAY JOIN tokens AS named, reserves AS reserve, [0, 1] AS token_index
"""
RESERVE_VIEWS = [
    Latest("phoenix_stored_reserves", Stored, Stored.entry, history=False),
    Contribution(PoolReserve, RESERVES),
]
