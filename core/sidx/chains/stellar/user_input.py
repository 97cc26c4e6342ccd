"""Addresses and hashes as people paste them: spaced, quoted, in another case or as an explorer's link."""

import re

from sidx.errors import SettingsError
from sidx.text import bare
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.strkey import decode_contract

_EXPLORER_LINK = re.compile(r"HTTPS?://.*/(C[A-Z2-7]{55})([/?#].*)?")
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


def parse_wasm_hash(text: str) -> str:
    digits = bare(text).lower().removeprefix("0x")
    if not _WASM_HASH.fullmatch(digits):
        raise SettingsError(f"{text!r} is not a WASM hash, which has 64 hex digits")
    return digits
