"""Soroswap's tables. In those of a pair's events, `contract_id` is the pair. Amounts are in base units."""

from sidx import I128, U32, U64, Address, Array, Bool, Lookup, Row, Symbol

ZERO_TO_ONE = "amount_0_in > 0 AND amount_1_out > 0 AND amount_1_in = 0 AND amount_0_out = 0"
ONE_TO_ZERO = "amount_1_in > 0 AND amount_0_out > 0 AND amount_0_in = 0 AND amount_1_out = 0"
# A pair can be called directly before a routed swap, so the router's event must describe this very hop: its tokens,
# its amounts, and its recipient, which is the pair of the next hop or, at the end, the user.
IS_A_HOP_OF_THE_ROUTE = """length(_path) = length(_amounts) AND arrayExists(
    i -> _path[i] = token_in AND _path[i + 1] = token_out AND _amounts[i] = amount_in AND _amounts[i + 1] = amount_out
        AND if(i + 1 = length(_path), `to` = _user, hasAll([_next_0, _next_1], [_path[i + 1], _path[i + 2]])),
    arrayEnumerate(_path))"""


class Pair(Row, table="soroswap_pairs"):
    """A pair, made by the factory in `contract_id`. Those at ledger 0 were made before the lake starts."""

    pair = Address()
    token_0 = Address("The token whose address has the lower bytes.", optional=True)
    token_1 = Address(optional=True)
    new_pairs_length = U32("The factory's number of pairs, with this one.", optional=True)


class Swap(Row, table="soroswap_swaps"):
    """One swap in one pair. It has a direction only where one token went in, the other came out, and nothing else."""

    to = Address("Who got the output: on an inner hop, the next pair.")
    amount_0_in = I128()
    amount_1_in = I128()
    amount_0_out = I128()
    amount_1_out = I128()
    token_0 = Lookup(Pair.token_0, pair="contract_id")
    token_1 = Lookup(Pair.token_1, pair="contract_id")
    _side = U32(optional=True, sql=f"multiIf({ZERO_TO_ONE}, 0, {ONE_TO_ZERO}, 1, NULL)")
    token_in = Address(optional=True, sql="multiIf(_side = 0, token_0, _side = 1, token_1, NULL)")
    token_out = Address(optional=True, sql="multiIf(_side = 0, token_1, _side = 1, token_0, NULL)")
    amount_in = I128("With the 0.3% fee.", optional=True, sql="if(_side IS NULL, NULL, amount_0_in + amount_1_in)")
    amount_out = I128(optional=True, sql="if(_side IS NULL, NULL, amount_0_out + amount_1_out)")
    reserve_0 = I128("After the swap, from the `sync` right before it.", optional=True)
    reserve_1 = I128(optional=True)
    _path, _amounts, _user = Array(Address()), Array(I128()), Address(optional=True)
    _next_0, _next_1 = Lookup(Pair.token_0, pair="to"), Lookup(Pair.token_1, pair="to")
    end_user = Address("Whom the router swapped for.", optional=True, sql=f"if({IS_A_HOP_OF_THE_ROUTE}, _user, NULL)")


class Reserves(Row, table="soroswap_reserves"):
    """A pair's reserves after a swap, a deposit, a withdrawal or a bare `sync`."""

    new_reserve_0 = I128()
    new_reserve_1 = I128()


class Stored(Row, table="soroswap_stored_reserve_changes"):
    """Each pair's tokens and reserves as it stores them."""

    token_0, token_1 = Address(), Address()
    reserve_0, reserve_1 = I128(), I128()


class Liquidity(Row, table="soroswap_liquidity"):
    """Tokens put into a pair or taken out of it."""

    action = Symbol("deposit or withdraw.")
    to = Address("Who got the shares, or the tokens.")
    token_0 = Lookup(Pair.token_0, pair="contract_id")
    token_1 = Lookup(Pair.token_1, pair="contract_id")
    amount_0 = I128()
    amount_1 = I128()
    liquidity = I128("Shares minted or burnt, without locked and fee shares: for supply, see soroswap_lp_events.")
    new_reserve_0 = I128()
    new_reserve_1 = I128()


class Skim(Row, table="soroswap_skims"):
    """A pair's surplus over its reserves, paid out."""

    skimmed_0 = I128()
    skimmed_1 = I128()
    to = Address("Known where the pair was called directly.", optional=True)


class Share(Row, table="soroswap_lp_events"):
    """An event of a pair as the token of its own shares."""

    kind = Symbol("mint, burn, transfer or approve.")
    from_ = Address("NULL for a mint.", optional=True)
    to = Address("For an approval, the spender.", optional=True)
    amount = I128()
    expiration_ledger = U32(optional=True)


class Route(Row, table="soroswap_router_swaps"):
    """A swap through the router. Its hops are in soroswap_swaps too, so adding both doubles the volume."""

    to = Address()
    path = Array(Address())
    amounts = Array(I128(), "One for each token of the path.")
    hops = U32(sql="if(length(path) = length(amounts) AND length(path) > 1, length(path) - 1, NULL)")
    token_in, token_out = Address(sql="path[1]"), Address(sql="path[-1]")
    amount_in, amount_out = I128(sql="amounts[1]"), I128(sql="amounts[-1]")
    function = Symbol("With the limit and the deadline, known where the router was called directly.", optional=True)
    amount_limit = I128("The least out for an exact input, or the most in for an exact output.", optional=True)
    deadline = U64("Unix seconds, at times far beyond any date.", optional=True)


class RoutedLiquidity(Row, table="soroswap_router_liquidity"):
    """Liquidity moved through the router. It repeats soroswap_liquidity, with the tokens in the caller's order."""

    action = Symbol("add or remove.")
    pair = Address()
    to = Address()
    token_a = Address()
    token_b = Address()
    amount_a = I128()
    amount_b = I128()
    liquidity = I128()


class Admin(Row, table="soroswap_admin"):
    """The start of a factory or of the router, or a change to the protocol fee."""

    action = Symbol("init, fee_to (its recipient), setter (who may change it) or fees (its switch).")
    setter = Address(optional=True)
    old = Address(optional=True)
    new = Address(optional=True)
    fees_enabled = Bool(optional=True)
    factory = Address("The router's factory.", optional=True)
