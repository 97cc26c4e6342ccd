"""Synthetic blocks with a row for every dataset, and a way to read all that a lake holds of them."""

from itertools import count

from sidx.chains.evm.chain import EVM
from sidx.testing import evm

DATASETS = [dataset.name for dataset in EVM.datasets]
TRANSFER = "Transfer(address indexed from, address indexed to, uint256 value)"
TOKEN, VAULT, ALICE, BOB = evm.contract("token"), evm.contract("vault"), evm.account("alice"), evm.account("bob")

_FIRSTS = count(1000, 1000)


def busy_chain(length, network="ethereum", first=None):
    """Unless `first` is given, it is far from every other, so that tests can share a database."""
    chain = evm.Chain(next(_FIRSTS) if first is None else first, network)
    if first == 0:
        chain.add()
    while len(chain) < length:
        add_busy_block(chain)
    return chain


def add_busy_block(chain):
    n = len(chain) + 1
    inner = evm.call(VAULT, b"in", inside=[evm.call(BOB, value=n), evm.raw_log(VAULT, n)])
    return chain.add(
        evm.transaction(
            evm.call(TOKEN, b"\x01\x02", inside=[evm.log(TOKEN, TRANSFER, ALICE, BOB, n), inner]),
            evm.state_diff(ALICE, balance=(9, n + 9), nonce=(n, n + 1), code=(None, b"code"), storage={1: (0, n)}),
        ),
        evm.transaction(evm.creation(evm.contract(f"made {n}"), inside=[evm.raw_log(BOB, 5, data=b"last")])),
        evm.withdrawal(BOB, n),
    )


def rows_of(db, chain, datasets=DATASETS):
    within = f"block_number BETWEEN {chain[0].number} AND {chain[-1].number}"
    return {name: sorted(db.rows(f"SELECT * FROM evm_{name} WHERE {within}"), key=repr) for name in datasets}
