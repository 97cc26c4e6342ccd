"""A synthetic protocol with a factory, two versions, a sequence, a call and a storage entry."""

import sidx
from sidx import I128, U32, Address, Contracts, Lookup, Protocol, Row, Sequence
from sidx.testing import builders as b

FACTORY, OLD, NEW, TOKEN = map(b.contract, ["factory", "old stall", "new stall", "token"])
V1, V2 = b.wasm_hash(1), b.wasm_hash(2)
BUYER = b.account("buyer")


class Stall(Row, table="bazaar_stalls"):
    stall = Address()
    token = Address()


class Sale(Row, table="bazaar_sales"):
    buyer = Address()
    price = I128()
    fee = I128(optional=True)
    token = Lookup(Stall.token, stall="contract_id")


class Price(Row, table="bazaar_prices"):
    item = U32()
    price = I128()


class Closing(Row, table="bazaar_closings"):
    refund = I128()


factory = Contracts("factory", pubnet=[FACTORY])
stall = Contracts("stall", discovered_by=Stall.stall, wasm={"v1": [V1], "v2": [V2]})
bazaar = Protocol(
    "bazaar",
    parsers=[
        factory.event("opened", data=[Stall.stall, Stall.token]),
        stall.version("v1").event("sold", Sale.buyer, data={"price": Sale.price}),
        stall.version("v2").event("sold", Sale.buyer, data={"price": Sale.price, "fee": Sale.fee}),
        Sequence(stall.call("reprice", Price.item), stall.storage("Price", Price.price)),
        Sequence(stall.event("closing"), stall.event("refunded", data=Closing.refund)),
        stall.ignore("ping"),
    ],
)


@sidx.hookimpl
def register_protocols():
    return [bazaar]


def sold(contract, **data):
    return b.event(contract, "sold", BUYER, data=data)


def history():
    """Reaches every parser but the last sequence."""
    chain = b.Chain()
    chain.add(*(b.event(FACTORY, "opened", data=[each, TOKEN]) for each in (OLD, NEW)))
    chain.add(b.sighting(OLD, V1), b.sighting(NEW, V2))
    chain.add(sold(OLD, price=10), sold(OLD, price=11), b.event(OLD, "ping"))
    chain.add(sold(NEW, price=20, fee=2))
    chain.add(b.transaction(b.call(NEW, "reprice", b.u32(7)), b.storage(NEW, "Price", 20, 25)))
    return chain
