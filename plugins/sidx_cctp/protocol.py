"""CCTP's events. Every body is a Map, which may be empty."""

from sidx import (
    I128,
    U32,
    U256,
    Address,
    Both,
    Bytes,
    Const,
    Contracts,
    Either,
    Maybe,
    Nearest,
    OneOf,
    OrVoid,
    Packed,
    Protocol,
    Sequence,
    Shape,
    Step,
    String,
    View,
    fields,
)
from sidx_cctp import deployments as ids
from sidx_cctp.tables import Admin, Burn, Forward, Message, Mint

transmitter = Contracts(
    "transmitter",
    "Carries messages, for any contract.",
    pubnet=[ids.TRANSMITTER],
    wasm={"v2": [ids.TRANSMITTER_WASM]},
    first_ledger=62_146_641,
)
messenger = Contracts("messenger", "Burns and mints USDC.", pubnet=[ids.MESSENGER], wasm={"v2": [ids.MESSENGER_WASM]})
forwarder = Contracts(
    "forwarder",
    "Receives a mint, and pays it to an account.",
    pubnet=[ids.FORWARDER],
    wasm={"v2": [ids.FORWARDER_WASM]},
)

B32 = Bytes(size=32)


def hook(recipient: String) -> Either:
    """The forwarder's hook is a marker, a version and a strkey. A sender may also write anything else."""
    return Either(Packed(Bytes(size=24), U32, recipient, Bytes), Bytes)


BURNT = fields(Burn.mint_recipient, Burn.hook_data, Burn.destination_domain, Burn.destination_caller)
BURNT |= fields(Burn.destination_token_messenger) | {"amount": Burn._amount, "max_fee": Burn._max_fee}
MINT_BODY = Packed(U32, B32, B32, U256, Mint.message_sender, U256, U256, U256, hook(Mint._hook_recipient))
TRANSFERS = [
    messenger.event("deposit_for_burn", Burn.burn_token, Burn.depositor, Burn.min_finality_threshold, data=BURNT),
    Sequence(
        messenger.event(
            "mint_and_withdraw",
            Mint.mint_recipient,
            Mint.mint_token,
            data={"amount": Mint._amount, "fee_collected": Mint._fee},
        ),
        Maybe(
            transmitter.event(
                "message_received",
                Mint.caller,
                Mint.nonce,
                Mint.finality_threshold_executed,
                data={"message_body": MINT_BODY, "sender": B32, "source_domain": Mint.source_domain},
            )
        ),
        Maybe(
            forwarder.event(
                "mint_and_forward", data={"amount": I128, "forward_recipient": Mint._forwarded_to, "token": Address}
            )
        ),
    ),
    forwarder.event(
        "mint_and_forward", data={"amount": Forward.token_amount} | fields(Forward.forward_recipient, Forward.token)
    ),
]


def sent(sender: Shape, body: Shape) -> Packed:
    route = [
        Message.message_version,
        Message.source_domain,
        Message.destination_domain,
        Message.nonce,
        sender,
        Message.recipient,
    ]
    terms = [Message.destination_caller, Message.min_finality_threshold, Message.finality_threshold_executed]
    return Packed(*route, *terms, body)


def received(body: Shape) -> Step:
    topics = [Message.caller, Message.nonce, Message.finality_threshold_executed]
    data = {"message_body": body} | fields(Message.sender, Message.source_domain)
    return transmitter.event(
        "message_received",
        *topics,
        data=data,
        set={Message.direction: "received", Message.destination_domain: ids.STELLAR},
    )


def burn(hook_data: Shape) -> Both:
    what = [Message.burn_version, Message.burn_token, Message.mint_recipient, Message.amount, Message.message_sender]
    return Both(Message.body, Packed(*what, Message.max_fee, Message.fee_executed, Message.expiration_block, hook_data))


# Anyone can send a body that looks like a burn. It is one only if the messenger sent it, or minted for it.
OWN = sent(Both(Message.sender, Const(Bytes, ids.MESSENGER_KEY)), burn(Message.hook_data))
MINTED = messenger.event("mint_and_withdraw", Address, Address, data={"amount": I128, "fee_collected": I128})
MESSAGES = [
    transmitter.event(
        "message_sent",
        data={"message": Both(Message.message, Either(OWN, sent(Message.sender, Message.body)))},
        set={Message.direction: "sent"},
    ),
    Sequence(Nearest(MINTED), received(burn(Both(Message.hook_data, hook(Message.hook_recipient))))),
    received(Message.body),
]


def named(*names: str) -> OneOf:
    return OneOf(Admin.name, *names)


each = transmitter | messenger | forwarder
NEW, OLD = Admin.address, OrVoid(Admin.previous_address)
DECIMALS = fields(Admin.canonical_decimals, Admin.local_decimals)
SWAP_MINTER = {"allow_asset": Admin.allow_asset, "swap_minter": Admin.address}
ADMINISTRATION = [
    each.event(
        named("ownership_transfer"), data={"new_owner": NEW, "old_owner": OLD} | fields(Admin.live_until_ledger)
    ),
    each.event(named("ownership_transfer_completed"), data={"new_owner": NEW}),
    each.event(named("admin_change_started", "admin_changed"), data={"new_admin": NEW, "old_admin": OLD}),
    each.event(named("pauser_changed"), data={"new_address": NEW}),
    each.event(named("rescuer_changed"), data={"new_rescuer": NEW}),
    each.event(named("paused", "unpaused"), data=Either({}, None)),
    transmitter.event(named("attester_enabled", "attester_disabled"), Admin.attester, data={}),
    transmitter.event(named("attester_manager_updated"), OLD, NEW, data={}),
    transmitter.event(
        named("signature_threshold_updated"),
        data={"new_signature_threshold": Admin.value, "old_signature_threshold": Admin.previous_value},
    ),
    transmitter.event(named("max_message_body_size_updated"), data={"new_max_message_body_size": Admin.value}),
    messenger.event(
        named("remote_token_messenger_added", "remote_token_messenger_removed"),
        data={"domain": Admin.domain, "token_messenger": Admin.remote_address},
    ),
    messenger.event(
        named("token_pair_linked", "token_pair_unlinked"),
        data={"local_token": Admin.token, "remote_domain": Admin.domain, "remote_token": Admin.remote_address},
    ),
    messenger.event(named("set_token_controller"), data={"token_controller": NEW}),
    messenger.event(
        named("set_burn_limit_per_message"), Admin.token, data={"burn_limit_per_message": Admin.burn_limit}
    ),
    messenger.event(named("token_decimal_config_added"), Admin.token, data={"token_decimal_config": DECIMALS}),
    messenger.event(
        named("swap_minter_config_set", "swap_minter_config_removed"),
        Admin.token,
        data={"swap_minter_config": SWAP_MINTER},
    ),
    messenger.event(named("fee_recipient_set"), data={"fee_recipient": NEW}),
    messenger.event(named("min_fee_controller_set", "denylisted", "un_denylisted"), Admin.address, data={}),
    messenger.event(named("min_fee_set"), Admin.token, data=fields(Admin.min_fee)),
    messenger.event(named("denylister_changed"), OLD, NEW, data={}),
]

BOTH_WAYS = View(
    "cctp_transfers",
    """
    SELECT 'out' AS direction, ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index,
        depositor AS account, mint_recipient AS remote_account, destination_domain AS domain,
        destination_chain AS chain, burn_token AS token, amount
    FROM cctp_burns
    UNION ALL SELECT 'in', ledger, ledger_close_time, tx_hash, tx_index, op_index, event_index,
        coalesce(forward_recipient, mint_recipient), message_sender, source_domain, source_chain, mint_token, amount
    FROM cctp_mints
    """,
    "Each transfer once, with the end user on Stellar. `amount` is what it paid or got, in base units of `token`.",
)

cctp = Protocol(
    "cctp",
    "Circle's CCTP v2: the bridge that burns USDC on one chain and mints it on another.",
    parsers=[*TRANSFERS, *MESSAGES, *ADMINISTRATION],
    views=[BOTH_WAYS],
    queries={
        "USDC bridged by chain": "SELECT chain, direction, count() AS transfers, sum(amount) / 1e7 AS usdc "
        f"FROM cctp_transfers WHERE token = '{ids.USDC}' GROUP BY ALL ORDER BY usdc DESC"
    },
)
