"""sorocredit. No source is published, so names are interpretations, and a field of unknown meaning has its number."""

from pathlib import Path

from sidx import (
    I128,
    U32,
    U64,
    Address,
    Both,
    Bytes,
    Contracts,
    Each,
    Either,
    OneOf,
    OrVoid,
    Protocol,
    Row,
    String,
    Symbol,
    View,
    Xdr,
    hookimpl,
)


class Position(Row, table="sorocredit_positions"):
    """A credit position, with the contract that holds its collateral. Those contracts emit nothing."""

    collateral = Address()
    name = String()
    position_uuid = String(optional=True, sql="if(startsWith(name, 'Collateral-'), substring(name, 12), NULL)")
    owner = Address()


class Statement(Row, table="sorocredit_statements"):
    """What a position owes for one period."""

    statement_uuid = String()
    position_uuid = String()
    collateral = Address()
    amount = I128("Probably in cents, not in token units.")
    statement_time = U64("Unix seconds.")


class Settlement(Row, table="sorocredit_settlements"):
    """One asset paid for a statement. The event is named `Liquidation`, but it is routine and no sign of distress."""

    statement_uuid = String()
    position_uuid = String()
    collateral = Address()
    settler = Address("The keeper.")
    leg_index = U32("NULL, like the other columns of a leg, where no asset was paid.", optional=True)
    asset = Address(optional=True)
    amount = I128("In the asset's own decimals. NULL where there are more or fewer amounts than assets.", optional=True)
    field3 = I128("Probably the leg's value in cents.", optional=True)
    field4 = U32("Probably the asset's decimals.", optional=True)
    _total = I128()
    field5 = I128(
        "Probably the total in cents. On the first leg only.", optional=True, sql="if(item_index = 0, _total, NULL)"
    )
    field6 = I128(optional=True)


class Withdrawal(Row, table="sorocredit_withdrawals"):
    """Collateral taken out. Paying it in has no event but the token's own transfer."""

    collateral = Address()
    token = Address()
    recipient = Address()
    amount = I128("In the token's own decimals.")


class Config(Row, table="sorocredit_config"):
    """A change to the system's settings."""

    kind = Symbol("SupportedAssetAdded, BeaconUpdated, CollateralHashUpdated or TreasuryUpdated.")
    asset = Address(optional=True)
    old_value = String("An address, or a WASM hash in hex.", optional=True)
    new_value = String(optional=True)
    field5 = I128(optional=True)
    field6 = I128(optional=True)
    body_xdr = Xdr("The settings of an added asset, as raw XDR.", optional=True)


main = Contracts(
    "main",
    "Emits every event. Two other contracts on pubnet use the same names, and are not watched.",
    pubnet=["CCG5EWFY2KCWWYYEIUMIRG6WSAQFLDR5QE5FMCWY25N36XA5GYTCPQWR"],
    wasm=["84a88013828d4c4f4e4f5d0fa2f686050d69889384a044eab3ec4b1169f810ea"],
    first_ledger=61_620_822,
)

LEGS = [
    Each(Settlement.asset, index=Settlement.leg_index),
    *map(Each, [Settlement.amount, Settlement.field3, Settlement.field4]),
]
EVENTS = [
    main.event("NewCollateralContract", Position.collateral, data=[Position.name, Position.owner]),
    main.event(
        "StatementPublished",
        Statement.statement_uuid,
        Statement.position_uuid,
        data=[Statement.amount, Statement.collateral, Statement.statement_time],
    ),
    main.event(
        "Liquidation",
        Settlement.collateral,
        Settlement.position_uuid,
        Settlement.statement_uuid,
        data=[Settlement.settler, *LEGS, Settlement._total, Each(Settlement.field6)],
    ),
    main.event("Withdrawal", Withdrawal.collateral, data=[Withdrawal.token, Withdrawal.recipient, Withdrawal.amount]),
    main.event(
        OneOf(Config.kind, "SupportedAssetAdded"),
        Config.asset,
        data=Both(Config.body_xdr, Either([*[None] * 5, Config.field5, Config.field6], Xdr)),
    ),
    main.event(
        OneOf(Config.kind, "BeaconUpdated", "TreasuryUpdated"),
        data=[OrVoid(Config.old_value.sent_as(Address)), Config.new_value.sent_as(Address)],
    ),
    main.event(
        OneOf(Config.kind, "CollateralHashUpdated"),
        data=[Config.old_value.sent_as(Bytes(size=32)), Config.new_value.sent_as(Bytes(size=32))],
    ),
]

# A view, since a lookup would put every position into every statement.
ACTIVITY = View(
    "sorocredit_activity",
    Path(__file__).with_name("activity.sql").read_text(),
    "Statements, settlements and withdrawals, with their owner. It is NULL where the position is older than the lake.",
)

sorocredit = Protocol(
    "sorocredit",
    "Consumer credit in USDC: a collateral contract for each position, and statements settled on a schedule.",
    parsers=EVENTS,
    views=[ACTIVITY],
    queries={
        "Owners who settled most": "SELECT owner, token, sum(token_amount) AS paid FROM sorocredit_activity "
        "WHERE kind = 'settlement' GROUP BY ALL ORDER BY paid DESC LIMIT 10",
        "Statements with no settlement in the lake": "SELECT statement_uuid, collateral, amount "
        "FROM sorocredit_statements WHERE statement_uuid NOT IN (SELECT statement_uuid FROM sorocredit_settlements) "
        "ORDER BY ledger",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [sorocredit]
