"""Addresses, hashes and networks as people paste them: spaced, quoted, in another case or as an explorer's link."""

import re
import unicodedata

from sidx.chains.stellar.networks import PASSPHRASES
from sidx.errors import SettingsError
from sidx.settings import InputParsers
from sidx.text.spelling import did_you_mean
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.strkey import decode_contract

_QUOTES_AND_PUNCTUATION = "\"'`\u2018\u2019\u201c\u201d<>,;."
_EXPLORER_LINK = re.compile(r"HTTPS?://.*/(C[A-Z2-7]{55})([/?#].*)?")
_WASM_HASH = re.compile(r"[0-9a-f]{64}")


def parse_contract(text: str) -> str:
    address = _bare(text).upper()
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
    digits = _bare(text).lower().removeprefix("0x")
    if not _WASM_HASH.fullmatch(digits):
        raise SettingsError(f"{text!r} is not a WASM hash, which has 64 hex digits")
    return digits


def parse_network(text: str) -> str:
    """The passphrase. A known one is recognised however it is spaced: a near miss would pass for a private one."""
    known = PASSPHRASES | {_bare(passphrase).lower(): passphrase for passphrase in PASSPHRASES.values()}
    name = _bare(text).lower()
    if name not in known and (hint := did_you_mean(name, PASSPHRASES)):
        raise SettingsError(f"{text!r} is not a network; {hint}")
    return known.get(name, text.strip())


def _bare(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text)
    visible = "".join(character for character in plain if character.isprintable() and character != " ")
    return visible.strip(_QUOTES_AND_PUNCTUATION)


PARSERS = InputParsers(parse_contract, parse_wasm_hash, parse_network)
