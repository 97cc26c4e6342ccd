"""A synthetic protocol: a factory opens raffles, which sell tickets and then pay their winners."""

from sidx import I128, U32, Address, Contracts, Each, Lookup, Protocol, Row, Str, View, fields, hookimpl

FACTORY = "CDDDELZNX6TIVN442B3263U5DNDE2SPVOMP5DJVO5PH53U6TKVLSIDSD"


class Raffle(Row, table="raffle_raffles"):
    """A raffle that the factory opened."""

    raffle = Address()
    token = Address("What tickets are paid in.")
    price = I128("Of one ticket, in the token's base units.")


class Purchase(Row, table="raffle_purchases"):
    """Tickets that were bought together."""

    buyer = Address()
    tickets = U32()
    price = Lookup(Raffle.price, raffle="contract_id")
    paid = I128(optional=True, sql="toInt256(price) * tickets")


class Prize(Row, table="raffle_prizes"):
    """One winner of a draw."""

    place = U32("From 0.")
    winner = Address()
    prize = I128("In the token's base units.")


RESULTS = """
    SELECT contract_id AS raffle, player, sum(amount) AS gain
    FROM (
        SELECT contract_id, buyer AS player, -paid AS amount FROM raffle_purchases
        UNION ALL
        SELECT contract_id, winner, prize FROM raffle_prizes
    )
    GROUP BY raffle, player
"""

factory = Contracts("factory", "Opens the raffles.", pubnet=[FACTORY])
raffle = Contracts("raffle", discovered_by=Raffle.raffle)

protocol = Protocol(
    "raffle",
    __doc__,
    parsers=[
        factory.event(Str("RaffleFactory"), "opened", data=fields(Raffle.raffle, Raffle.token, Raffle.price)),
        raffle.event("bought", Purchase.buyer, data=Purchase.tickets),
        raffle.event("drawn", data=Each([Prize.winner, Prize.prize], index=Prize.place)),
        raffle.ignore("extended"),
    ],
    views=[View("raffle_results", RESULTS, "What each player won in each raffle, less what they paid.")],
    queries={"The luckiest": "SELECT player, gain FROM raffle_results ORDER BY gain DESC LIMIT 10"},
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [protocol]
