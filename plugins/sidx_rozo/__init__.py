"""Rozo's payment contracts on Stellar. The other chain and the final recipient are settled off-chain."""

from sidx import I128, Address, Contracts, PerNetwork, Protocol, Row, String, fields, hookimpl

USDC = PerNetwork(pubnet="CCW67TSZV3SSS2HXMBQ5JFGCKJNXKZM7UQUWUZPUTHXSTZLEO7SJMI75")
CONTRACTS = [
    "CAC5SKP5FJT2ZZ7YLV4UCOM6Z5SQCCVPZWHLLLVQNQG2RWWOOSP3IYRL",
    "CCRLTS3CMJHYHFD7MYRBJPNW6R3LCXNDO2B6TK6AS6FSXAHR6GBMGLRE",
    "CAQPKW5AUPEA4C7OERZRUCBWT5RZDSETO4PR5REVRC5MT4CF3PBSKXQC",
    "CAFO6OUZAL62SGDVGHHJPSCOOF3HUKXLED3C3FS5RRQI2VBZ4F5HBPXI",  # The same code, but Rozo has not confirmed it.
]


class Payment(Row, table="rozo_payments"):
    """USDC paid through a Rozo contract. Classic payments straight to Rozo's accounts are not here."""

    from_ = Address("The payer.")
    destination = Address("The account that the contract forwards to, not the final recipient.")
    token = Address("Always USDC, which the event does not name.", optional=True)
    amount = I128("7 decimals.")
    memo = String("Free text, and not unique.")


class Flush(Row, table="rozo_flushes"):
    """A token that a contract held, sent on to its destination. Anyone may ask for that."""

    token = Address()
    destination = Address()
    amount = I128("In the token's base units.")


payments = Contracts(
    "payments",
    pubnet=CONTRACTS,
    wasm=["b56aedeaf80c3d4b7c4c2ddf3893ac47c3ecff1a0a6f19152ca993e5bb294414"],
    immutable=True,
)
PAID = fields(Payment.amount, Payment.destination, Payment.from_, Payment.memo)
FLUSHED = fields(Flush.amount, Flush.destination, Flush.token)

rozo = Protocol(
    "rozo",
    __doc__,
    parsers=[
        payments.event("payment_event", data=PAID, set={Payment.token: USDC}),
        payments.event("flush_event", data=FLUSHED),
        # Rozo's later source repeats a field as a topic. No deployment of it is known.
        payments.event("payment", Address, data=PAID, set={Payment.token: USDC}),
        payments.event("flush", Address, data=FLUSHED),
    ],
    queries={
        "USDC paid by day": "SELECT toDate(ledger_close_time) AS day, count() AS payments, sum(amount) / 1e7 AS usdc "
        "FROM rozo_payments GROUP BY day ORDER BY day"
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [rozo]
