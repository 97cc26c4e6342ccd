"""The pools' reserves, which each of the three kinds of pool keeps in its instance under keys of its own."""

from sidx import U128, Address, Array, Contracts, Contribution, Each, Latest, Maybe, PoolReserve, Row, Step


class Stored(Row, table="aquarius_stored_reserve_changes"):
    """Each pool's tokens and reserves as it stores them. pool_reserves is easier to read."""

    token_0, token_1 = Address(optional=True), Address(optional=True)
    reserve_0, reserve_1 = U128(optional=True), U128(optional=True)
    tokens = Array(Address(), "In a stable pool, in the place of the two.")
    reserves = Array(U128())


def reserve_parsers(pool: Contracts) -> list[Step]:
    def pair(first: str, second: str) -> Step:
        tokens = {(f"Token{first}",): Stored.token_0, (f"Token{second}",): Stored.token_1}
        reserves = {(f"Reserve{first}",): Maybe(Stored.reserve_0), (f"Reserve{second}",): Maybe(Stored.reserve_1)}
        return pool.instance({**tokens, **reserves})

    stable = pool.instance({("Tokens",): Each(Stored.tokens), ("Reserves",): Each(Stored.reserves)})
    return [pair("A", "B"), pair("0", "1"), stable]


RESERVES = """
SELECT contract_id AS pool, place - 1 AS token_index, token, reserve, as_of
FROM (
    SELECT contract_id, as_of, if(token_0 IS NULL, tokens, [token_0, token_1]) AS listed,
        if(token_0 IS NULL, reserves, [reserve_0, reserve_1]) AS held
    FROM aquarius_stored_reserves
)
ARRAY JOIN listed AS token, arrayResize(held, length(listed)) AS reserve, arrayEnumerate(listed) AS place
"""
RESERVE_VIEWS = [Latest("aquarius_stored_reserves", Stored, history=False), Contribution(PoolReserve, RESERVES)]
