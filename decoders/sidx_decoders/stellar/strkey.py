"""Strkeys (SEP-23), the text form of addresses. stellar-sdk has them too, but takes too long to import."""

import base64
import binascii
import hashlib
import math
import re
from typing import NamedTuple

from sidx_decoders.errors import WireError


class AddressKind(NamedTuple):
    """One arm of SCAddress: what follows the kind on the wire, and what its strkey holds."""

    letter: str
    wire_padding: int = 0
    strkey_padding: int = 0
    is_muxed: bool = False

    @property
    def prefix(self) -> bytes:
        """The strkey's bytes before the key. The version byte is the letter's place in base32."""
        return bytes([(ord(self.letter) - ord("A")) << 3]) + bytes(self.strkey_padding)

    @property
    def id_size(self) -> int:
        return 8 if self.is_muxed else 0

    @property
    def text_size(self) -> int:
        """Five bits a character, of the prefix, the key, the muxed id and the checksum."""
        return math.ceil((len(self.prefix) + 32 + self.id_size + 2) * 8 / 5)

    @property
    def key_offset(self) -> int:
        """Where the 32-byte key starts in the SCAddress. The key is its last field."""
        return 4 + self.wire_padding + self.id_size


# In the order of their discriminants.
ADDRESS_KINDS = (
    AddressKind("G", wire_padding=4),
    AddressKind("C"),
    AddressKind("M", is_muxed=True),
    AddressKind("B", wire_padding=4, strkey_padding=1),
    AddressKind("L"),
    AddressKind("W", is_muxed=True),
)
ACCOUNT, CONTRACT, POOL = ADDRESS_KINDS[0], ADDRESS_KINDS[1], ADDRESS_KINDS[4]


def encode(kind: AddressKind, payload: bytes) -> str:
    data = kind.prefix + payload
    return base64.b32encode(data + binascii.crc_hqx(data, 0).to_bytes(2, "little")).decode().rstrip("=")


def decode(address: str) -> tuple[AddressKind, bytes]:
    """The kind of an address, and its key followed by its muxed id, if any."""
    kind = next((kind for kind in ADDRESS_KINDS if address.startswith(kind.letter)), None)
    if kind is None or not re.fullmatch("[A-Z2-7]+", address):
        raise WireError(f"{address!r} is not a Stellar address, which is one word of A-Z and 2-7, such as C… or G…")
    if len(address) != kind.text_size:
        raise WireError(f"{address!r} is not a Stellar address: it has {len(address)} characters, not {kind.text_size}")
    payload = base64.b32decode(address + "=" * (-len(address) % 8))[len(kind.prefix) : -2]
    if encode(kind, payload) != address:
        raise WireError(f"{address!r} has a wrong checksum, so a character of it is mistyped")
    return kind, payload


def encode_contract(contract_id: bytes) -> str:
    return encode(CONTRACT, contract_id)


def decode_contract(address: str) -> bytes:
    kind, payload = decode(address)
    if kind is not CONTRACT:
        raise WireError(f"{address!r} is not a contract address, which starts with C")
    return payload


def to_xdr(address: str) -> bytes:
    """The SCAddress of a strkey."""
    kind, payload = decode(address)
    return ADDRESS_KINDS.index(kind).to_bytes(4, "big") + bytes(kind.wire_padding) + payload[32:] + payload[:32]


def network_id(passphrase: str) -> bytes:
    return hashlib.sha256(passphrase.encode()).digest()


def contract_preimage_prefix(passphrase: str) -> bytes:
    """What every contract id's preimage starts with: ENVELOPE_TYPE_CONTRACT_ID and the network."""
    return (8).to_bytes(4, "big") + network_id(passphrase)


def contract_address(deployer: str, salt: bytes, passphrase: str) -> str:
    """The address of the contract that `deployer` creates with a 32-byte `salt`."""
    preimage = contract_preimage_prefix(passphrase) + bytes(4) + to_xdr(deployer) + salt
    return encode_contract(hashlib.sha256(preimage).digest())
