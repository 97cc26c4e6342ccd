"""The pools' reserves, which each of the three kinds of pool keeps in its instance under keys of its own.

The values stay raw until they are read. Most ledgers change a pool, and decoding all ten would double the cost.
"""

from sidx import Contribution, Latest, Maybe, PoolReserve, Row, Xdr


class Stored(Row, table="aquarius_stored_reserve_changes"):
    """Each pool's tokens and reserves, as raw XDR. pool_reserves has them decoded."""

    token_a_xdr, token_b_xdr = Xdr("With the next three, in a constant pool.", optional=True), Xdr(optional=True)
    reserve_a_xdr, reserve_b_xdr = Xdr(optional=True), Xdr(optional=True)
    token_0_xdr, token_1_xdr = Xdr("With the next three, in a concentrated pool.", optional=True), Xdr(optional=True)
    reserve_0_xdr, reserve_1_xdr = Xdr(optional=True), Xdr(optional=True)
    tokens_xdr, reserves_xdr = Xdr("With the next, in a stable pool.", optional=True), Xdr(optional=True)


_KEYS = {
    "TokenA": Stored.token_a_xdr,
    "TokenB": Stored.token_b_xdr,
    "ReserveA": Stored.reserve_a_xdr,
    "ReserveB": Stored.reserve_b_xdr,
    "Token0": Stored.token_0_xdr,
    "Token1": Stored.token_1_xdr,
    "Reserve0": Stored.reserve_0_xdr,
    "Reserve1": Stored.reserve_1_xdr,
    "Tokens": Stored.tokens_xdr,
    "Reserves": Stored.reserves_xdr,
}
STORED_RESERVES = {(key,): Maybe(column) for key, column in _KEYS.items()}

_RESERVES = """
SELECT contract_id AS pool, place - 1 AS token_index, scval_address(token_xdr) AS token,
    scval_u128(reserve_xdr) AS reserve, as_of, is_whole
FROM (
    WITH coalesce(token_a_xdr, token_0_xdr) AS first
    SELECT contract_id, as_of, is_whole,
        if(first IS NULL, scval_items(tokens_xdr), [first, coalesce(token_b_xdr, token_1_xdr)]) AS listed,
        if(first IS NULL, scval_items(reserves_xdr), [
            coalesce(reserve_a_xdr, reserve_0_xdr), coalesce(reserve_b_xdr, reserve_1_xdr)
        ]) AS held
    FROM aquarius_stored_reserves
)
ARRAY JOIN listed AS token_xdr, arrayResize(held, length(listed)) AS reserve_xdr, arrayEnumerate(listed) AS place
"""
RESERVE_VIEWS = [Latest("aquarius_stored_reserves", Stored, history=False), Contribution(PoolReserve, _RESERVES)]
