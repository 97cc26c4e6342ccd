"""A small synthetic plugin with all that makes a decoded ledger go stale: two generations of discovery, versions that
share a shape, and a lookup. It imports no test tool, so that child processes can load it by entry point.
"""

import hashlib

from sidx import I128, Address, Contracts, Lookup, Protocol, Row, Symbol, hookimpl
from sidx_decoders.stellar.strkey import encode_contract

REGISTRY = encode_contract(hashlib.sha256(b"market registry").digest())
CODE = {"v1": "01" * 32, "v2": "02" * 32}


def market(name="market", edition=0):
    """Each `edition` changes the tables that discover contracts, and so has them rebuilt."""

    class Factory(Row, table=f"{name}_factories"):
        factory = Address()
        if edition:
            mark = I128(sql=str(edition), optional=True)

    class Pool(Row, table=f"{name}_pools"):
        pool = Address()
        token = Symbol()
        if edition:
            label = Symbol(sql=f"token || '{edition}'", optional=edition % 2 == 0)

    class Swap(Row, table=f"{name}_swaps"):
        sold = I128()
        bought = I128()
        token = Lookup(Pool.token, pool="contract_id")

    registry = Contracts("registry", pubnet=[REGISTRY], first_ledger=100)
    factory = Contracts("factory", discovered_by=Factory.factory)
    pool = Contracts("pool", discovered_by=Pool.pool, wasm={version: [code] for version, code in CODE.items()})
    parsers = [
        registry.event("factory", data=Factory.factory),
        factory.event("pool", Pool.token, data=Pool.pool),
        pool.version("v1").event("swap", data=[Swap.sold, Swap.bought]),
        pool.version("v2").event("swap", data=[Swap.bought, Swap.sold]),
    ]
    return Protocol(name, parsers=parsers)


@hookimpl
def register_protocols():
    return [market()]
