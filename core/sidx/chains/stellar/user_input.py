"""Addresses and hashes as people paste them: spaced, quoted, in another case or as an explorer's link."""

import re

from sidx.errors import SettingsError
from sidx.text import bare
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.strkey import ACCOUNT, decode, decode_contract, encode

_EXPLORER_LINK = re.compile(r"HTTPS?://.*/(C[A-Z2-7]{55})([/?#].*)?")
_ACCOUNT = re.compile(r"(?:HTTPS?://.*/)?([GM][A-Z2-7]{50,})([/?#].*)?")
_WASM_HASH = re.compile(r"[0-9a-f]{64}")


def parse_contract(text: str) -> str:
    address = bare(text).upper()
    if link := _EXPLORER_LINK.fullmatch(address):
        address = link[1]
    elif "://" in address:
        raise SettingsError("the link holds no contract address, which starts with C and has 56 characters")
    try:
        decode_contract(address)
    except WireError as error:
        raise SettingsError(str(error)) from None
    return address


def parse_account(text: str) -> str | None:
    """The `G…` address of an account, muxed or not. None for text that is not meant as one."""
    if not (found := _ACCOUNT.fullmatch(bare(text).upper())):
        return None
    try:
        return encode(ACCOUNT, decode(found[1])[1][:32])
    except WireError as error:
        raise SettingsError(str(error)) from None


def parse_holder(text: str) -> str:
    """The address of an account, a contract or a classic pool."""
    if account := parse_account(text):
        return account
    if (address := bare(text).upper()).startswith(("C", "HTTP")):
        return parse_contract(text)
    if not address.startswith(("G", "M", "L")):
        raise SettingsError("that is not a Stellar address, which starts with G, C, M or L")
    try:
        decode(address)
    except WireError as error:
        raise SettingsError(str(error)) from None
    return address


def parse_wasm_hash(text: str) -> str:
    digits = bare(text).lower().removeprefix("0x")
    if not _WASM_HASH.fullmatch(digits):
        raise SettingsError(f"{text!r} is not a WASM hash, which has 64 hex digits")
    return digits
