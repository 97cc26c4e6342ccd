"""A synthetic history with one input for each parser. No two fields of an event are equal."""

from sidx.testing import builders as b
from sidx_cctp.deployments import FORWARDER, MESSENGER, MESSENGER_KEY, TRANSMITTER, USDC

ALICE, BOB, RELAYER = map(b.account, ["alice", "bob", "relayer"])


def filled(byte: int) -> bytes:
    return bytes([byte]) * 32


def words(*numbers: int, size: int = 4) -> bytes:
    return b"".join(number.to_bytes(size, "big") for number in numbers)


def hook(recipient: str) -> bytes:
    return bytes(24) + words(0, len(recipient)) + recipient.encode()


def burn_body(amount: int, hook_data: bytes = b"") -> bytes:
    return (
        words(2)
        + filled(0xB1)
        + filled(0xB2)
        + words(amount, size=32)
        + filled(0xB3)
        + words(12, 7, 13, size=32)
        + hook_data
    )


def sent(body: bytes, sender: bytes = MESSENGER_KEY) -> b.Effect:
    header = words(1, 27, 5) + bytes(32) + sender + filled(0xA1) + filled(0xA2) + words(1000, 0)
    return b.event(TRANSMITTER, "message_sent", data={"message": header + body})


def burnt(amount: int, domain: int = 5, token: str = USDC) -> b.Effect:
    body: dict[str, b.Value] = {
        "amount": amount,
        "max_fee": 12,
        "mint_recipient": filled(0xB2),
        "hook_data": b"\xc0\xde",
    }
    body |= {
        "destination_domain": b.u32(domain),
        "destination_token_messenger": filled(0xA1),
        "destination_caller": filled(0xA2),
    }
    return b.event(MESSENGER, "deposit_for_burn", token, ALICE, b.u32(1000), data=body)


def minted(amount: int, recipient: str) -> b.Effect:
    return b.event(MESSENGER, "mint_and_withdraw", recipient, USDC, data={"amount": amount, "fee_collected": 7})


def received(body: bytes, domain: int = 6, caller: str = RELAYER) -> b.Effect:
    data: dict[str, b.Value] = {"message_body": body, "sender": filled(0xA3), "source_domain": b.u32(domain)}
    return b.event(TRANSMITTER, "message_received", caller, filled(domain), b.u32(2000), data=data)


def direct(amount: int, domain: int) -> list[b.Effect]:
    return [minted(amount, b.contract("wallet")), received(burn_body(amount + 7), domain)]


def forwarded(amount: int, domain: int, recipient: str) -> list[b.Effect]:
    return [
        minted(amount, FORWARDER),
        received(burn_body(amount + 7, hook(recipient)), domain, caller=FORWARDER),
        b.event(USDC, "transfer", FORWARDER, BOB, data=amount * 10),
        b.event(
            FORWARDER, "mint_and_forward", data={"amount": amount * 10, "forward_recipient": recipient, "token": USDC}
        ),
    ]


def _admin(emitter: str, name: str, *topics: b.Value, **body: b.Value) -> b.Effect:
    return b.event(emitter, name, *topics, data=body)


ADMINISTRATION = [
    _admin(MESSENGER, "ownership_transfer", live_until_ledger=b.u32(1), new_owner=ALICE, old_owner=BOB),
    _admin(FORWARDER, "ownership_transfer_completed", new_owner=ALICE),
    _admin(TRANSMITTER, "admin_changed", new_admin=BOB, old_admin=None),
    _admin(TRANSMITTER, "admin_change_started", new_admin=ALICE, old_admin=BOB),
    _admin(MESSENGER, "pauser_changed", new_address=ALICE),
    _admin(MESSENGER, "rescuer_changed", new_rescuer=BOB),
    *(_admin(FORWARDER, name) for name in ["paused", "unpaused"]),
    *(_admin(TRANSMITTER, f"attester_{state}", filled(0xA7)[:20]) for state in ["enabled", "disabled"]),
    _admin(TRANSMITTER, "attester_manager_updated", BOB, ALICE),
    _admin(
        TRANSMITTER, "signature_threshold_updated", new_signature_threshold=b.u32(3), old_signature_threshold=b.u32(2)
    ),
    _admin(TRANSMITTER, "max_message_body_size_updated", new_max_message_body_size=b.u32(8192)),
    *(
        _admin(MESSENGER, f"remote_token_messenger_{change}", domain=b.u32(4), token_messenger=filled(0xA1))
        for change in ["added", "removed"]
    ),
    *(
        _admin(MESSENGER, f"token_pair_{change}", local_token=USDC, remote_domain=b.u32(5), remote_token=filled(0xB1))
        for change in ["linked", "unlinked"]
    ),
    _admin(MESSENGER, "set_token_controller", token_controller=ALICE),
    _admin(MESSENGER, "set_burn_limit_per_message", USDC, burn_limit_per_message=90),
    _admin(
        MESSENGER,
        "token_decimal_config_added",
        USDC,
        token_decimal_config={"canonical_decimals": b.u32(6), "local_decimals": b.u32(7)},
    ),
    *(
        _admin(
            MESSENGER,
            f"swap_minter_config_{change}",
            USDC,
            swap_minter_config={"allow_asset": b.contract("allowed"), "swap_minter": BOB},
        )
        for change in ["set", "removed"]
    ),
    _admin(MESSENGER, "fee_recipient_set", fee_recipient=BOB),
    *(_admin(MESSENGER, name, ALICE) for name in ["min_fee_controller_set", "denylisted", "un_denylisted"]),
    _admin(MESSENGER, "min_fee_set", USDC, min_fee=8),
    _admin(MESSENGER, "denylister_changed", None, BOB),
]


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(b.transaction(sent(burn_body(2_000_000, b"\xc0\xde")), burnt(2_000_000)))
    chain.add(b.transaction(*forwarded(3_000_000, 6, BOB)), b.transaction(*direct(4_000_000, 0)))
    chain.add(sent(b"ping", sender=filled(0xEE)), received(b"pong"))
    chain.add(*ADMINISTRATION)
    return chain
