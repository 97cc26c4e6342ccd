"""Strkeys and contract addresses in stock ClickHouse functions."""

from collections.abc import Callable
from functools import reduce

from sidx_decoders.sql.expr import Constant, Expr, Operand, array_fold, array_map, call, choose, length, lift, when
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.strkey import ACCOUNT, ADDRESS_KINDS, CONTRACT, AddressKind


def encode_strkey(address: Expr) -> Expr:
    """The text of a well-formed SCAddress."""
    kind = call("reinterpretAsUInt8", call("substring", address, 4, 1))

    def by_kind(value: Callable[[AddressKind], Constant]) -> Expr:
        return lift([value(each) for each in ADDRESS_KINDS]).at(kind + 1)

    # Whole words even where the bytes are no address, or the checksum would throw.
    key = call("toFixedString", call("right", address, 32), 32)
    muxed_id = call("substring", address, 5, by_kind(lambda each: each.id_size) * (length(address) > 32))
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

    P^2 and P^4 are as sparse as P, so the payload's 64-bit words are divided by P^4 with a few shifts, and what remains
    by P^2 and then P.
    """
    remainder = array_fold(
        lambda high, word: call("bitXor", _carry(high, 64), call("byteSwap", word)),
        call("reinterpret", payload, "Array(UInt64)"),
        call("toUInt64", prefix_number),
    )
    # A lambda of its own, so that its steps carry only integers along and not the data too.
    return array_map(lambda wide: _carry(_narrowed(wide), 16), call("array", remainder)).at(1)


def _narrowed(remainder: Expr) -> Expr:
    for width in (32, 16):
        high = call(f"toUInt{width}", call("bitShiftRight", remainder, width))
        remainder = call("bitXor", _carry(high, width), call(f"toUInt{width}", remainder))
    return remainder


def _carry(word: Expr, width: int) -> Expr:
    """word * x^width, modulo P^(width / 16)."""
    power = width // 16
    quotient = _xor(word, *(call("bitShiftRight", word, shift * power) for shift in (4, 8, 11, 12)))
    return _xor(quotient, *(call("bitShiftLeft", quotient, shift * power) for shift in (5, 12)))


def _xor(*terms: Expr) -> Expr:
    return reduce(lambda left, right: call("bitXor", left, right), terms)


def address_key(address: Expr) -> Expr:
    """The 32-byte key in a G or C strkey; fewer bytes if the text is not one."""
    return call("substring", call("tryBase32Decode", address), 2, 32)


def address_xdr(address: Expr) -> Expr:
    """The SCAddress of a G or C strkey."""
    kind = when(call("startsWith", address, ACCOUNT.letter), bytes(8), (1).to_bytes(4, "big"))
    return call("concat", kind, address_key(address))


def contract_address(deployer: Expr, salt: Expr, passphrase: str) -> Expr:
    return _contract(passphrase, lift(bytes(4)), address_xdr(deployer), salt)


def asset_contract(asset: Expr, passphrase: str) -> Expr:
    """The contract of `native` or `CODE:ISSUER`; NULL for any other text."""
    code, issuer = call("left", asset, -57), call("right", asset, 56)
    is_short = length(code) <= 4
    padded = call("left", call("concat", code, bytes(12)), when(is_short, 4, 12))
    issued = call("concat", when(is_short, b"\0\0\0\1", b"\0\0\0\2"), padded, bytes(4), address_key(issuer))
    is_issued = call("match", asset, "^[A-Za-z0-9]{1,12}:G[A-D][A-Z2-7]{54}$")
    contract = _contract(passphrase, lift(b"\0\0\0\1"), when(asset.eq("native"), bytes(4), issued))
    return choose([(call("or", asset.eq("native"), is_issued), contract)], None)


def _contract(passphrase: str, *preimage: Expr) -> Expr:
    digest = call("SHA256", call("concat", strkey.contract_preimage_prefix(passphrase), *preimage))
    return _checksummed(CONTRACT.prefix, _prefix_number(CONTRACT), digest)
