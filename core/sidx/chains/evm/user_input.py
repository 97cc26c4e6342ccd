"""Addresses and networks as people paste them."""

import re

from sidx.chains.evm.networks import PREFIX
from sidx.errors import SettingsError
from sidx.text import bare
from sidx_decoders.errors import WireError

_ADDRESS = re.compile(r"(https?://.*/(?=0x))?(0x)?(?P<digits>[0-9a-f]{40})(?(1)([/?#].*)?)", re.IGNORECASE)
_NETWORK = re.compile(r"(evm|eip155)[:-]?(?P<chain_id>.*)|(?P<number>[0-9]+)")


def is_meant_as_address(text: str) -> bool:
    """Cryo's tables spell one without its 0x."""
    return bool(re.match(r"(https?://.*/)?0x|[0-9a-f]{32,48}$", bare(text).lower()))


def parse_contract(text: str) -> str:
    # It brings the patterns, which most commands never need.
    from sidx_decoders.evm.signatures import parse_address

    if not (found := _ADDRESS.fullmatch(bare(text))):
        raise SettingsError(f"{text!r} is not an address, which is 0x and 40 hex digits")
    try:
        return parse_address(f"0x{found['digits']}")
    except WireError:
        raise SettingsError(f"{text!r} has a wrong checksum in its capitals, so a character is mistyped") from None


def parse_network(text: str) -> str | None:
    """None if the text is not meant as a chain ID."""
    if not (found := _NETWORK.fullmatch(bare(text).lower())):
        return None
    if not re.fullmatch("[1-9][0-9]{0,18}", chain_id := found["number"] or found["chain_id"]):
        raise SettingsError(f"{text!r} is not a network: write evm: and the chain ID in decimal, as in evm:31337")
    return PREFIX + chain_id
