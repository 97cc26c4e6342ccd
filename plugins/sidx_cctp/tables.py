"""CCTP's tables. Events give canonical amounts, which for USDC have 6 decimals where its token on Stellar has 7."""

from sidx import I128, U32, U256, Address, Bytes, Lookup, Row, String, Symbol, sql_case
from sidx_cctp.deployments import CHAINS, EXTRA_DECIMALS, FORWARDER


class Admin(Row, table="cctp_admin_events"):
    """A change to a role or a setting of one of the three contracts."""

    name = Symbol("The event's name.")
    address = Address("The role's new holder, the account listed or unlisted, or the swap minter.", optional=True)
    previous_address = Address(optional=True)
    live_until_ledger = U32("Until when a new owner may accept.", optional=True)
    attester = Bytes(size=20, optional=True)
    value = U32("The signature threshold, or the largest size of a body.", optional=True)
    previous_value = U32(optional=True)
    token = Address(optional=True)
    domain = U32(optional=True)
    remote_address = Bytes("A messenger or a token in that domain.", size=32, optional=True)
    burn_limit = I128("For one message, in the token's base units.", optional=True)
    min_fee = I128("A share of the amount, of 10,000,000.", optional=True)
    canonical_decimals = U32(optional=True)
    local_decimals = U32(optional=True)
    allow_asset = Address(optional=True)
    configured_token = Address(
        "`token`, where the event set its decimals.", optional=True, sql="if(local_decimals IS NULL, NULL, token)"
    )


def scale_columns(token: str) -> tuple[Lookup, Lookup, I128]:
    """The last is what one canonical unit is in the token's base units. A token's decimals are set once, for good."""
    extra = f"coalesce(_local - _canonical, {sql_case(token, EXTRA_DECIMALS)})"
    return (
        Lookup(Admin.local_decimals, configured_token=token),
        Lookup(Admin.canonical_decimals, configured_token=token),
        I128(optional=True, sql=f"if({extra} BETWEEN 0 AND 18, intExp10({extra}), NULL)"),
    )


def in_token_units(canonical: str, doc: str) -> I128:
    return I128(doc, optional=True, sql=f"toInt256({canonical}) * _scale")


class Burn(Row, table="cctp_burns"):
    """USDC leaving Stellar. An EVM address is the last 20 bytes of its 32."""

    burn_token = Address()
    depositor = Address()
    _amount, _max_fee = I128(), I128()
    _local, _canonical, _scale = scale_columns("burn_token")
    amount = in_token_units("_amount", "In the token's base units. NULL for a token whose decimals are not known.")
    max_fee = in_token_units("_max_fee", "In the token's base units.")
    destination_domain = U32()
    destination_chain = Symbol(optional=True, sql=sql_case("destination_domain", CHAINS))
    mint_recipient = Bytes(size=32)
    destination_token_messenger = Bytes(size=32)
    destination_caller = Bytes("Who may deliver it: anyone, if all zeros.", size=32)
    min_finality_threshold = U32("2000 or more is finalized, and less is fast.")
    hook_data = Bytes()
    canonical_amount = I128("As in the event and the message: 6 decimals for USDC.", sql="_amount")
    canonical_max_fee = I128(sql="_max_fee")


class Mint(Row, table="cctp_mints"):
    """USDC arriving on Stellar, with what its message and its forwarding add."""

    mint_recipient = Address("Often the forwarder, and not the user.")
    mint_token = Address()
    _amount, _fee = I128(), I128()
    _local, _canonical, _scale = scale_columns("mint_token")
    amount = in_token_units("_amount", "In the token's base units, net of the fee. NULL as in cctp_burns.")
    fee_collected = in_token_units("_fee", "In the token's base units.")
    source_domain = U32(optional=True)
    source_chain = Symbol(optional=True, sql=sql_case("source_domain", CHAINS))
    nonce = Bytes(size=32, optional=True)
    message_sender = Bytes("Who burnt on the source chain.", size=32, optional=True)
    finality_threshold_executed = U32("2000 or more is finalized, and less is fast.", optional=True)
    caller = Address("Who delivered the message.", optional=True)
    _forwarded_to = Address(optional=True)
    _hook_recipient = String(optional=True)
    forward_recipient = Address(
        "Whom the forwarder paid. It may be an M address.",
        optional=True,
        sql="if(caller != mint_recipient, NULL, "
        f"coalesce(_forwarded_to, if(caller = '{FORWARDER}', _hook_recipient, NULL)))",
    )
    canonical_amount = I128("As in the event: 6 decimals for USDC.", sql="_amount")
    canonical_fee_collected = I128(sql="_fee")


class Forward(Row, table="cctp_forwards"):
    """The forwarder passing a mint on. That money is already in cctp_mints."""

    forward_recipient = Address("It may be an M address.")
    token = Address()
    token_amount = I128("In the token's base units.")


class Message(Row, table="cctp_messages"):
    """Any contract's message. The columns from `burn_version` on are filled only for the token messenger's own."""

    direction = Symbol("sent or received.")
    source_domain = U32()
    destination_domain = U32()
    nonce = Bytes("All zeros when sent, so it is no key.", size=32)
    sender = Bytes(size=32)
    recipient = Bytes("When sent.", size=32, optional=True)
    destination_caller = Bytes("When sent.", size=32, optional=True)
    caller = Address("Who delivered it, when received.", optional=True)
    min_finality_threshold = U32("When sent.", optional=True)
    finality_threshold_executed = U32()
    message_version = U32("When sent.", optional=True)
    message = Bytes("Header and body, when sent: what Circle attests.", optional=True)
    body = Bytes()
    burn_version = U32(optional=True)
    burn_token = Bytes(size=32, optional=True)
    mint_recipient = Bytes(size=32, optional=True)
    amount = U256("Canonical, as all chains read it: 6 decimals for USDC. Fee included.", optional=True)
    message_sender = Bytes(size=32, optional=True)
    max_fee = U256("Canonical.", optional=True)
    fee_executed = U256("Canonical.", optional=True)
    expiration_block = U256(optional=True)
    hook_data = Bytes(optional=True)
    hook_recipient = String("The text with which a received hook asks the forwarder to pay someone.", optional=True)
