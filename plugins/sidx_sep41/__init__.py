"""Events, balances and metadata of any token, by SEP-41 and CAP-67. Classic payments, trades and fees count too."""

from pathlib import Path

from sidx import (
    U64,
    Balance,
    Bool,
    Bytes,
    Contracts,
    Contribution,
    Either,
    Latest,
    Maybe,
    OneOf,
    Protocol,
    Token,
    With,
    Xdr,
    hookimpl,
)
from sidx_sep41.deployments import ASSETS, USDC
from sidx_sep41.tables import Admin, Approval, Fee, Metadata, Movement, StoredBalance

token = Contracts("token", "Any contract. Events of other shapes are simply not token events.", any_contract=True)

MUXED_ID = Either(
    With(Movement.to_muxed_id, {Movement.to_muxed_id_type: "string"}),
    With(Movement.to_muxed_id.sent_as(U64), {Movement.to_muxed_id_type: "u64"}),
    With(Movement.to_muxed_id.sent_as(Bytes), {Movement.to_muxed_id_type: "bytes"}),
    Xdr,  # Void. An ID of some other type must not lose the payment either.
)
AMOUNT = Either(Movement.amount, {"amount": Movement.amount, "to_muxed_id": Maybe(MUXED_ID), ...: ...})
# SEP-41 first named the second field `expiration_ledger`, and many tokens still do.
ALLOWANCE = Either(
    [Approval.amount, Approval.live_until_ledger],
    {"amount": Approval.amount, "live_until_ledger": Approval.live_until_ledger, ...: ...},
    {"amount": Approval.amount, "expiration_ledger": Approval.live_until_ledger, ...: ...},
)
ASSET = Maybe(Movement._asset)
MINT, AUTHORIZE = OneOf(Movement._kind, "mint"), OneOf(Admin.kind, "set_authorized")

BALANCE = Either(
    StoredBalance.amount, {"amount": StoredBalance.amount, "authorized": StoredBalance.authorized, "clawback": Bool}
)
# The token SDK and asset contracts say `decimal`, and OpenZeppelin `decimals`.
METADATA = Either(
    *({key: Metadata.decimals, "name": Metadata.name, "symbol": Metadata.symbol} for key in ("decimal", "decimals"))
)

LISTED = [(asset, contract, asset == "native" or contract in USDC) for contract, asset in (ASSETS | USDC).items()]
TOKENS = Path(__file__).with_name("tokens.sql").read_text().format(listed=LISTED)
BALANCES = Path(__file__).with_name("balances.sql").read_text()

sep41 = Protocol(
    "sep41",
    __doc__,
    parsers=[
        token.event(OneOf(Movement._kind, "transfer"), Movement._from, Movement._to, ASSET, data=AMOUNT),
        token.event(MINT, Movement._to, ASSET, data=AMOUNT),
        token.event(OneOf(Movement._kind, "burn", "clawback"), Movement._from, ASSET, data=AMOUNT),
        token.event("approve", Approval.from_, Approval.spender, Maybe(Approval._asset), data=ALLOWANCE),
        token.event(AUTHORIZE, Admin.id, Admin._asset, data=Admin.authorized),
        token.event(OneOf(Admin.kind, "set_admin"), Admin.admin, Admin._asset, data=Admin.new_admin),
        token.event("fee", Fee.from_, data=Fee.amount),
        # Before CAP-67 the admin came first. Replayed history mixes both forms, so the ledger decides nothing.
        token.event(MINT, Movement.admin, Movement._to, ASSET, data=AMOUNT),
        token.event(OneOf(Movement._kind, "clawback"), Movement.admin, Movement._from, ASSET, data=AMOUNT),
        token.event(AUTHORIZE, Admin.admin, Admin.id, Admin._asset, data=Admin.authorized),
        token.storage(["Balance", StoredBalance.holder], BALANCE),
        token.instance({"METADATA": METADATA}),
        token.instance({("Meta",): METADATA}),
        token.storage("METADATA", METADATA),
    ],
    views=[
        Latest("sep41_stored_balances", StoredBalance, key=StoredBalance.holder, history=False),
        Latest("sep41_metadata", Metadata, history=False),
        Contribution(Token, TOKENS),
        Contribution(Balance, BALANCES),
    ],
    needs=["classic", "fees"],
    queries={
        "Most transferred classic assets": "SELECT asset, count() AS transfers, sum(amount) / 1e7 AS volume "
        "FROM sep41_movements WHERE is_sac AND kind = 'transfer' GROUP BY asset ORDER BY transfers DESC LIMIT 10",
        "Net fees by ledger": "SELECT ledger, sum(amount) / 1e7 AS xlm FROM sep41_tx_fees GROUP BY ALL ORDER BY ledger",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [sep41]
