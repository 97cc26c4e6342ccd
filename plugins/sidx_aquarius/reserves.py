"""The pools' reserves, which each of the three kinds of pool keeps in its instance under keys of its own."""

from sidx import U128, Address, Array, Contribution, Each, Latest, Maybe, PoolReserve, Row


class Stored(Row, table="aquarius_stored_reserve_changes"):
    """Each pool's tokens and reserves as it stores them. pool_reserves is easier to read."""

    token_a, token_b = Address("With the next three, in a constant pool.", optional=True), Address(optional=True)
    reserve_a, reserve_b = U128(optional=True), U128(optional=True)
    token_0, token_1 = Address("With the next three, in a concentrated pool.", optional=True), Address(optional=True)
    reserve_0, reserve_1 = U128(optional=True), U128(optional=True)
    tokens, reserves = Array(Address(), "With the next, in a stable pool."), Array(U128())


_KEYS = {
    "TokenA": Stored.token_a,
    "TokenB": Stored.token_b,
    "ReserveA": Stored.reserve_a,
    "ReserveB": Stored.reserve_b,
    "Token0": Stored.token_0,
    "Token1": Stored.token_1,
    "Reserve0": Stored.reserve_0,
    "Reserve1": Stored.reserve_1,
    "Tokens": Each(Stored.tokens),
    "Reserves": Each(Stored.reserves),
}
STORED_RESERVES = {(key,): Maybe(value) for key, value in _KEYS.items()}

_RESERVES = """
SELECT contract_id AS pool, place - 1 AS token_index, token, reserve, as_of
FROM (
    SELECT contract_id, as_of,
        multiIf(token_a IS NOT NULL, [token_a, token_b], token_0 IS NOT NULL, [token_0, token_1], tokens) AS listed,
        multiIf(token_a IS NOT NULL, [reserve_a, reserve_b], token_0 IS NOT NULL, [reserve_0, reserve_1], reserves)
            AS held
    FROM aquarius_stored_reserves
)
ARRAY JOIN listed AS token, arrayResize(held, length(listed)) AS reserve, arrayEnumerate(listed) AS place
"""
RESERVE_VIEWS = [Latest("aquarius_stored_reserves", Stored, history=False), Contribution(PoolReserve, _RESERVES)]
