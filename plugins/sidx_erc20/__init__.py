"""Transfers and approvals of any contract that emits them as ERC-20 has them.

Anyone can emit such a log, so a row says only what the token in `address` claims. ERC-721's events have the same
signatures and one more topic: they give no row, and neither does a malformed log. For a token that `sidx.toml` lists,
every log that gives none is in `decode_failures`.
"""

from sidx.evm import Address, Contracts, Indexed, Protocol, Row, Uint256, hookimpl


class Transfer(Row, table="erc20_transfers"):
    """Tokens that moved. Most tokens mint from the zero address, and burn to it."""

    from_ = Address()
    to = Address()
    amount = Uint256("In the token's base units.")


class Approval(Row, table="erc20_approvals"):
    """An allowance that was set. Many tokens emit none when `transferFrom` uses some of it up."""

    owner = Address()
    spender = Address()
    amount = Uint256("In the token's base units. 2^256 - 1 usually means no limit.")


token = Contracts("token", "Any contract. Logs of other shapes are simply not token events.", any_contract=True)

erc20 = Protocol(
    "erc20",
    __doc__,
    parsers=[
        token.event("Transfer", Indexed(Transfer.from_), Indexed(Transfer.to), Transfer.amount),
        token.event("Approval", Indexed(Approval.owner), Indexed(Approval.spender), Approval.amount),
    ],
    queries={
        "Most transferred tokens": "SELECT address, count() AS transfers, uniqExact(`from`) AS senders "
        "FROM erc20_transfers GROUP BY address ORDER BY transfers DESC, address LIMIT 10",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [erc20]
