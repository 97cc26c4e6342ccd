"""A synthetic history with one log for each parser."""

from sidx.testing import evm

TOKEN, ALICE, BOB = evm.contract("token"), evm.account("alice"), evm.account("bob")
TRANSFER = "Transfer(address indexed from, address indexed to, uint256 value)"
APPROVAL = "Approval(address indexed owner, address indexed spender, uint256 value)"


def ledgers() -> evm.Chain:
    chain = evm.Chain()
    chain.add(evm.log(TOKEN, TRANSFER, evm.ZERO_ADDRESS, ALICE, 10**24))
    chain.add(evm.log(TOKEN, APPROVAL, ALICE, BOB, 2**256 - 1), evm.log(TOKEN, TRANSFER, ALICE, BOB, 25 * 10**17))
    return chain
