"""Strkeys and contract addresses in stock ClickHouse functions."""

from collections.abc import Callable
from functools import reduce

from sidx_decoders.sql.expr import Constant, Expr, Operand, array_fold, array_map, call, choose, length, lift, when
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.strkey import ACCOUNT, ADDRESS_KINDS, CONTRACT, AddressKind

_CONTRACT_ID_ENVELOPE = (8).to_bytes(4, "big")
_MUXED_SIZE = 44
"""Only the addresses that hold an 8-byte id are so long."""


def encode_strkey(address: Expr) -> Expr:
    """The text of a well-formed SCAddress."""
    kind = call("reinterpretAsUInt8", call("substring", address, 4, 1))

    def by_kind(value: Callable[[AddressKind], Constant]) -> Expr:
        return lift([value(each) for each in ADDRESS_KINDS]).at(kind + 1)

    # Whole words even where the bytes are no address, or the checksum would throw.
    key = call("toFixedString", call("right", address, 32), 32)
    muxed_id = call("substring", address, 5, length(address).eq(_MUXED_SIZE) * 8)
    payload = call("concat", key, muxed_id)
    text = _checksummed(by_kind(lambda each: each.prefix), by_kind(_prefix_number), payload)
    return call("left", text, by_kind(lambda each: each.text_size))  # Without the padding.


def _prefix_number(kind: AddressKind) -> int:
    return int.from_bytes(kind.prefix)


def _checksummed(prefix: Operand, prefix_number: Operand, payload: Expr) -> Expr:
    checksum = call("reinterpretAsFixedString", _crc16(prefix_number, payload))
    return call("base32Encode", call("concat", prefix, payload, checksum))


def _crc16(prefix_number: Operand, payload: Expr) -> Expr:
    """CRC16-XModem, which ClickHouse lacks: the remainder of data * x^16 by P = x^16 + x^12 + x^5 + 1.

    P^2 and P^4 are as sparse as P, so a few shifts divide the payload by P^4, a 64-bit word at a time. That quotient
    times P and P^2 is the quotient by P, whose last 16 bits give the remainder.
    """

    def next_word(quotient: Expr, word: Expr) -> Expr:
        dividend = call("bitXor", _with_shifts(quotient, "Left", 20, 48), call("byteSwap", word))
        return _in_turn(dividend, lambda word: _with_shifts(word, "Right", 16, 32, 44, 48))

    return _in_turn(
        array_fold(next_word, call("reinterpret", payload, "Array(UInt64)"), call("toUInt64", prefix_number)),
        lambda quotient: _with_shifts(quotient, "Right", 4, 11, 16),
        lambda quotient: _with_shifts(quotient, "Right", 8, 22, 32),
        lambda quotient: call("toUInt16", _with_shifts(quotient, "Left", 5, 12)),
    )


def _in_turn(value: Expr, *steps: Callable[[Expr], Expr]) -> Expr:
    """Gives each step the last one's result. Lambdas side by side are quicker to plan than nested or inlined ones."""
    return reduce(lambda values, step: array_map(step, values), steps, call("array", value)).at(1)


def _with_shifts(word: Expr, direction: str, *distances: int) -> Expr:
    """The word xor each of its shifts, which is a product of polynomials."""
    shifts = (call(f"bitShift{direction}", word, distance) for distance in distances)
    return reduce(lambda left, right: call("bitXor", left, right), shifts, word)


def address_key(address: Expr) -> Expr:
    """The 32-byte key in a G or C strkey; fewer bytes if the text is not one."""
    return call("substring", call("tryBase32Decode", address), 2, 32)


def address_xdr(address: Expr) -> Expr:
    """The SCAddress of a G or C strkey."""
    kind = when(call("startsWith", address, ACCOUNT.letter), bytes(8), (1).to_bytes(4, "big"))
    return call("concat", kind, address_key(address))


def contract_address(deployer: Expr, salt: Expr, passphrase: str | Expr) -> Expr:
    return _contract(passphrase, lift(bytes(4)), address_xdr(deployer), salt)


def asset_contract(asset: Expr, passphrase: str | Expr) -> Expr:
    """The contract of `native` or `CODE:ISSUER`; NULL for any other text."""
    asset = call("toLowCardinality", asset)  # Assets are few, and each is then checked and decoded once in a block.
    code, issuer = call("left", asset, -57), call("right", asset, 56)
    is_short = length(code) <= 4
    padded = call("left", call("concat", code, bytes(12)), when(is_short, 4, 12))
    issued = call("concat", when(is_short, b"\0\0\0\1", b"\0\0\0\2"), padded, bytes(4), address_key(issuer))
    is_issued = call("match", asset, "^[A-Za-z0-9]{1,12}:G[A-D][A-Z2-7]{54}$")
    contract = _contract(passphrase, lift(b"\0\0\0\1"), when(asset.eq("native"), bytes(4), issued))
    return choose([(call("or", asset.eq("native"), is_issued), contract)], None)


def network_id(passphrase: str | Expr) -> Expr:
    if isinstance(passphrase, str):
        return lift(strkey.network_id(passphrase))
    return call("concat", call("SHA256", passphrase), "")  # As a String.


def _contract(passphrase: str | Expr, *preimage: Expr) -> Expr:
    digest = call("SHA256", call("concat", _CONTRACT_ID_ENVELOPE, network_id(passphrase), *preimage))
    return _checksummed(CONTRACT.prefix, _prefix_number(CONTRACT), digest)
