"""Strkeys of many keys at once. Accounts are too many to encode one by one in Python."""

import binascii
import functools

import numpy as np
from numpy.typing import NDArray

from sidx_decoders.stellar.ledger.kernel import kernel, widened
from sidx_decoders.stellar.strkey import AddressKind

KEY_SIZE, TEXT_SIZE = 32, 56

_LETTERS = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", np.uint8)


def strkeys(keys: NDArray[np.uint8], kind: AddressKind) -> NDArray[np.uint8]:
    """The characters of the addresses of 32-byte keys, one after another."""
    text = np.empty(len(keys) // KEY_SIZE * TEXT_SIZE, np.uint8)
    _encode(keys, kind.prefix[0], _checksums(), np.empty(KEY_SIZE + 3, np.uint8), text)
    return text


@functools.cache
def _checksums() -> NDArray[np.uint16]:
    """The CRC of each byte at each place. A CRC is linear, so that of a key is their XOR, and no step waits for one."""
    places = range(KEY_SIZE, -1, -1)
    return np.array([[binascii.crc_hqx(bytes([n]) + bytes(rest), 0) for n in range(256)] for rest in places], np.uint16)


@kernel
def _encode(
    keys: NDArray[np.uint8],
    version: int,
    checksums: NDArray[np.uint16],
    data: NDArray[np.uint8],
    text: NDArray[np.uint8],
) -> None:
    data[0] = version
    for row in range(len(keys) // KEY_SIZE):
        key, own, checksum = keys[row * KEY_SIZE :], text[row * TEXT_SIZE :], widened(checksums[0, version])
        for place in range(KEY_SIZE):
            data[place + 1] = key[place]
            checksum ^= checksums[place + 1, key[place]]
        data[KEY_SIZE + 1], data[KEY_SIZE + 2] = checksum & 255, checksum >> 8
        for group in range(TEXT_SIZE // 8):
            bits = 0
            for place in range(5):
                bits = bits << 8 | data[group * 5 + place]
            for place in range(8):
                own[group * 8 + place] = _LETTERS[bits >> 35 - 5 * place & 31]
