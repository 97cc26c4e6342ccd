"""Strkeys and contract addresses in stock ClickHouse functions."""

from collections.abc import Callable
from functools import reduce

from sidx_decoders.sql.expr import Constant, Expr, Operand, array_fold, array_map, call, choose, length, lift, when
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.strkey import ACCOUNT, ADDRESS_KINDS, CONTRACT, AddressKind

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
    prefix_number, size = by_kind(_prefix_number), by_kind(lambda each: each.text_size)
    padded = _checksummed(by_kind(lambda each: each.prefix), prefix_number, call("concat", key, muxed_id))
    text = call("left", padded, size)

    def mostly_by_words(general: Expr) -> Expr:
        # In a branch of the `if`, one longer address would have each of its steps filter the whole block.
        is_usual = size.eq(ACCOUNT.text_size)
        usual = call("left", _by_words(prefix_number, address), is_usual * ACCOUNT.text_size)
        return call("concat", usual, when(is_usual, "", general))

    text.if_many = mostly_by_words
    return text


def _prefix_number(kind: AddressKind) -> int:
    return int.from_bytes(kind.prefix)


def _checksummed(prefix: Operand, prefix_number: Operand, payload: Expr) -> Expr:
    def next_word(quotient: Expr, word: Expr) -> Expr:
        return _in_turn(call("array", _dividend(quotient, call("byteSwap", word))), _quotient).at(1)

    quotient = array_fold(next_word, call("reinterpret", payload, "Array(UInt64)"), call("toUInt64", prefix_number))
    checksum = call("reinterpretAsFixedString", _crc16(call("array", quotient)))
    return call("base32Encode", call("concat", prefix, payload, checksum))


def _by_words(version_byte: Operand, data: Expr) -> Expr:
    """The strkey of the key that ends `data`, in integer arithmetic, which ClickHouse compiles to machine code."""
    words = [
        call("byteSwap", call("reinterpretAsUInt64", call("substring", data, start, 8))) for start in range(-32, 0, 8)
    ]
    version = call("toUInt64", version_byte)
    quotient = call("array", version)
    for word in words:
        quotient = array_map(lambda earlier, word: _quotient(_dividend(earlier, word)), quotient, call("array", word))
    # The last 40 bits of each of these give eight characters.
    groups = [
        call("bitOr", _shift(version, 32), _shift(words[0], -32)),
        call("bitOr", _shift(words[0], 8), _shift(words[1], -56)),
        _shift(words[1], -16),
        call("bitOr", _shift(words[1], 24), _shift(words[2], -40)),
        words[2],
        _shift(words[3], -24),
        call("bitOr", _shift(words[3], 16), call("byteSwap", _crc16(quotient))),
    ]
    characters = _in_turn(
        call("array", *groups),
        lambda group: _halved(_halved(group, 20), 10),
        lambda pairs: _base32_characters(_halved(pairs, 5)),
    )

    def joined(words: Expr) -> Expr:
        return call("concat", *(call("reinterpretAsFixedString", words.at(place + 1)) for place in range(len(groups))))

    return _in_turn(call("array", characters), joined).at(1)


def _halved(word: Expr, bits: int) -> Expr:
    """Cuts each field in two of so many bits, and moves them apart. Little-endian, the higher then comes first."""
    spacing = bits * 8 // 5
    mask = sum((1 << bits) - 1 << start for start in range(0, 64, 2 * spacing))
    return call("bitOr", call("bitAnd", _shift(word, -bits), mask), _shift(call("bitAnd", word, mask), spacing))


def _base32_characters(digits: Expr) -> Expr:
    """In each byte, 0 to 25 become A to Z, and 26 to 31 become 2 to 7."""
    ones, from_26 = int.from_bytes(b"\1" * 8), ord("2") - 26
    is_letter = call("bitAnd", _shift(lift(ones * (128 + 25)) - digits, -7), ones)
    return digits + ones * from_26 + is_letter * (ord("A") - from_26)


def _dividend(quotient: Expr, word: Expr) -> Expr:
    return call("bitXor", _with_shifts(quotient, 20, 48), word)


def _quotient(dividend: Expr) -> Expr:
    return _with_shifts(dividend, -16, -32, -44, -48)


def _crc16(quotient: Expr) -> Expr:
    """CRC16-XModem, which ClickHouse lacks: the remainder of data * x^16 by P = x^16 + x^12 + x^5 + 1.

    P^2 and P^4 are as sparse as P, so `_dividend` and `_quotient` divide the data by P^4, a 64-bit word at a time. The
    array holds that quotient's last word. Times P and P^2 it is the quotient by P, whose end gives the remainder.
    """
    return _in_turn(
        quotient,
        lambda quotient: _with_shifts(quotient, -4, -11, -16),
        lambda quotient: _with_shifts(quotient, -8, -22, -32),
        lambda quotient: call("toUInt16", _with_shifts(quotient, 5, 12)),
    ).at(1)


def _in_turn(values: Expr, *steps: Callable[[Expr], Expr]) -> Expr:
    """Maps an array through each step. Lambdas side by side are quicker to plan than nested or inlined ones."""
    return reduce(lambda values, step: array_map(step, values), steps, values)


def _with_shifts(word: Expr, *distances: int) -> Expr:
    """The word xor each of its shifts, which is a product of polynomials."""
    return reduce(lambda left, distance: call("bitXor", left, _shift(word, distance)), distances, word)


def _shift(word: Expr, leftwards: int) -> Expr:
    return call("bitShiftLeft" if leftwards > 0 else "bitShiftRight", word, abs(leftwards))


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
    asset = call("toLowCardinality", asset)  # Assets are few, and each is then checked and decoded once in a block.
    code, issuer = call("left", asset, -57), call("right", asset, 56)
    is_short = length(code) <= 4
    padded = call("left", call("concat", code, bytes(12)), when(is_short, 4, 12))
    issued = call("concat", when(is_short, b"\0\0\0\1", b"\0\0\0\2"), padded, bytes(4), address_key(issuer))
    is_issued = call("match", asset, "^[A-Za-z0-9]{1,12}:G[A-D][A-Z2-7]{54}$")
    contract = _contract(passphrase, lift(b"\0\0\0\1"), when(asset.eq("native"), bytes(4), issued))
    return choose([(call("or", asset.eq("native"), is_issued), contract)], None)


def _contract(passphrase: str, *preimage: Expr) -> Expr:
    digest = call("SHA256", call("concat", strkey.contract_preimage_prefix(passphrase), *preimage))
    text = _checksummed(CONTRACT.prefix, _prefix_number(CONTRACT), digest)
    text.if_many = lambda _: _by_words(_prefix_number(CONTRACT), digest)
    return text
