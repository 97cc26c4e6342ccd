"""A contract's interface (SEP-48), read from its WASM file or from a file that Stellar's CLI saved."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from stellar_sdk import xdr
from stellar_sdk.sep.contract_meta import ContractMeta
from stellar_sdk.sep.contract_spec import ContractSpec
from stellar_sdk.sep.exceptions import InvalidWasmError

from sidx_decoders.errors import WireError
from sidx_decoders.stellar.wasm_sections import MAGIC, sections

_CODE_SECTION, _DATA_SECTION = 10, 11
_I64_CONST = b"\x42"

_SMALL_SYMBOL_LETTERS = f"_{digits}{ascii_uppercase}{ascii_lowercase}".encode()
_SMALL_SYMBOL_TAG = 14
_LONGEST_SMALL_SYMBOL = 9

_SORTING_SDKS = re.compile(r"(23\.[0-3]\.\d+|23\.4\.0)(-[^#]*)?(#.*)?|25\.0\.0-rc\.1(#.*)?")
"""soroban-sdk 23.4.1 and 25.0.0-rc.2 were the first to send a `vec` event in the order of its declaration."""

_WHAT_TO_SAVE = "Save the output of `stellar contract fetch`, or of `stellar contract info interface --output json`"


@dataclass(frozen=True)
class Interface:
    """The functions, types and events that a contract declares, with what its WASM shows of how it sends them."""

    entries: list[xdr.SCSpecEntry]
    wasm_hash: str | None = None
    """None for an interface that was saved apart from its code."""
    meta: Mapping[str, str] = field(default_factory=dict)
    code: bytes = b""
    data: bytes = b""

    @property
    def sorts_vec_fields(self) -> bool | None:
        """Whether the fields of a `vec` event are sent in the order of their names. None if that is not known."""
        return bool(_SORTING_SDKS.fullmatch(self.meta.get("rssdkver", ""))) if self.wasm_hash else None

    def may_emit(self, event: xdr.SCSpecEventV0) -> bool:
        """False if the event is only declared, as soroban-sdk declares every event of every library that is linked.

        The compiler drops the constants of unused code, so an event whose names are not among them is never sent.
        """
        if "rssdkver" not in self.meta or not (self.code or self.data):
            return True
        if self.meta.get("rssdk_spec_shaking") == "2" and self._marked:
            return any(entry.event_v0 == event for entry in self._marked)
        names = [topic.sc_symbol for topic in event.prefix_topics]
        if event.data_format == xdr.SCSpecEventDataFormat.SC_SPEC_EVENT_DATA_FORMAT_MAP:
            in_data = xdr.SCSpecEventParamLocationV0.SC_SPEC_EVENT_PARAM_LOCATION_DATA
            names += [each.name for each in event.params if each.location == in_data]
        return all(map(self._holds_symbol, names))

    @cached_property
    def _marked(self) -> list[xdr.SCSpecEntry]:
        """With spec shaking, the code that uses an entry holds a digest of it."""
        return [
            entry
            for entry in self.entries
            if b"SpEcV1" + hashlib.sha256(entry.to_xdr_bytes()).digest()[:8] in self.data
        ]

    def _holds_symbol(self, name: bytes) -> bool:
        """As text, or if it is short, packed into one integer: in memory or as an instruction's operand."""
        if name in self.data:
            return True
        if len(name) > _LONGEST_SMALL_SYMBOL:
            return False
        packed = 0
        for letter in name:
            packed = packed << 6 | _SMALL_SYMBOL_LETTERS.find(letter) + 1
        value = packed << 8 | _SMALL_SYMBOL_TAG
        # An optimiser cuts the zeros from the end of a data segment.
        return value.to_bytes(8, "little").rstrip(b"\0") in self.data or _I64_CONST + _signed_leb128(value) in self.code


def read_interface(content: bytes) -> Interface:
    """Reads a WASM file or spec entries as XDR, either of them in base64, or spec entries as JSON."""
    if content.startswith((MAGIC, b"\0\0\0")):
        return _from_binary(content)
    try:
        text = content.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise WireError(f"not a WASM file, and not UTF-8 text. {_WHAT_TO_SAVE}") from None
    if text.startswith(("[", "{")):
        return Interface(_json_entries(text))
    if re.search(r"#\[(soroban_sdk::)?contract|^Env Meta:", text, re.MULTILINE):
        raise WireError(f"an interface as Rust or as text for people, which sidx does not read. {_WHAT_TO_SAVE}")
    try:
        # Each entry may have been encoded alone, with its own padding.
        binary = b"".join(
            base64.b64decode(each, validate=True) for each in re.findall("[^=]+=*", "".join(text.split()))
        )
    except ValueError:
        binary = b""
    if not binary.startswith((MAGIC, b"\0\0\0")):
        raise WireError(f"not a WASM file, and not a contract's interface. {_WHAT_TO_SAVE}")
    return _from_binary(binary)


def _from_binary(content: bytes) -> Interface:
    is_wasm = content.startswith(MAGIC)
    try:
        if not is_wasm:
            return Interface(list(ContractSpec.from_xdr_bytes(content)))
        entries, meta = list(ContractSpec.from_wasm(content)), dict(ContractMeta.from_wasm(content).items())
    except InvalidWasmError as error:
        what = "the WASM file is damaged" if is_wasm else "the XDR is damaged, or is not a contract's interface"
        raise WireError(f"{what}: {error}") from error
    by_id = dict(sections(content))
    code, data = by_id.get(_CODE_SECTION, b""), by_id.get(_DATA_SECTION, b"")
    return Interface(entries, hashlib.sha256(content).hexdigest(), meta, code, data)


def _signed_leb128(number: int) -> bytes:
    """Of a number that is not negative."""
    return bytes([number]) if number < 0x40 else bytes([number & 0x7F | 0x80]) + _signed_leb128(number >> 7)


def _json_entries(text: str) -> list[xdr.SCSpecEntry]:
    """From a list of entries or from one after another, each an object or base64."""
    decoder = json.JSONDecoder(object_hook=_with_xdr_names)
    values: list[Any] = []
    end = 0
    try:
        while end < len(text):
            value, end = decoder.raw_decode(text, end)
            values += value if isinstance(value, list) else [value]
            while text[end : end + 1].isspace():
                end += 1
    except (ValueError, RecursionError) as error:
        raise WireError(f"not valid JSON: {error}") from None
    return [_json_entry(value, number) for number, value in enumerate(values, 1)]


def _with_xdr_names(fields: dict[str, Any]) -> dict[str, Any]:
    """The CLI is written in Rust, where `type` is a keyword."""
    return {"type" if key == "type_" else key: value for key, value in fields.items()}


def _json_entry(value: Any, number: int) -> xdr.SCSpecEntry:
    try:
        return xdr.SCSpecEntry.from_xdr(value) if isinstance(value, str) else xdr.SCSpecEntry.from_json_dict(value)
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:100] or "it is cut short"
        raise WireError(f"entry {number} is not of a contract's interface ({cause}). {_WHAT_TO_SAVE}") from None
