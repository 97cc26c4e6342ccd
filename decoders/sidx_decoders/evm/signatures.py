"""Keccak, and what is made with it: the topics of events, the selectors of functions, and addresses' checksums."""

import re
from functools import cached_property

from sidx_decoders.errors import WireError
from sidx_decoders.patterns import Cursor, Match, Pattern
from sidx_decoders.patterns.combinators import Exactly


def keccak(data: bytes) -> bytes:
    # Every command imports every plugin, and most never need this.
    from Crypto.Hash import keccak

    return keccak.new(data=data, digest_bits=256).digest()


def parse_address(text: object) -> str:
    """The address in lower case. In mixed case it carries a checksum (EIP-55), which must hold."""
    if not isinstance(text, str) or not re.fullmatch("0x[0-9a-fA-F]{40}", text):
        raise WireError(f"expected an address, which is 0x and 40 hex digits, found {text!r}")
    digits = text[2:]
    if digits not in (digits.lower(), digits.upper()):
        marks = keccak(digits.lower().encode()).hex()
        if any(each.isalpha() and each.isupper() != (mark >= "8") for each, mark in zip(digits, marks, strict=False)):
            raise WireError(f"expected an address whose capitals are its checksum, found {text!r}")
    return text.lower()


class Signature(Pattern):
    """The first `size` bytes of the Keccak of a text such as `Transfer(address,address,uint256)`."""

    def __init__(self, text: str, size: int) -> None:
        self.text, self.size = text, size

    def form(self) -> object:
        return self.text

    @cached_property
    def literals(self) -> tuple[bytes, ...]:
        return (keccak(self.text.encode())[: self.size],)

    def prefixes(self) -> frozenset[bytes]:
        return frozenset(self.literals)

    def match(self, at: Cursor) -> Match:
        return Match(at) if at.is_skipped else Exactly(self.literals[0], self.text).match(at)
