"""The sections of a WASM file, read without stellar-sdk, which takes too long to import."""

from collections.abc import Iterator

MAGIC = b"\0asm"

_HEADER_SIZE = 8
_CUSTOM_SECTION = 0
_SPEC_NAME = b"contractspecv0"


def sections(wasm: bytes) -> Iterator[tuple[int, bytes]]:
    """The ID and content of each, up to any that the file cuts short."""
    start = _HEADER_SIZE if wasm.startswith(MAGIC) else len(wasm)
    while start < len(wasm):
        content, end = _sized(wasm, start + 1)
        if end <= len(wasm):
            yield wasm[start], content
        start = end


def spec_xdr(wasm: bytes) -> bytes:
    """The SCSpecEntry values that a contract declares (SEP-48), unchecked. Empty if it has none."""
    custom = ((content, *_sized(content, 0)) for kind, content in sections(wasm) if kind == _CUSTOM_SECTION)
    return b"".join(content[end:] for content, name, end in custom if name == _SPEC_NAME)


def _sized(data: bytes, start: int) -> tuple[bytes, int]:
    """The bytes that follow a LEB128 size, and where they end."""
    size = 0
    for place, byte in enumerate(data[start : start + 5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            start += place + 1
            return data[start : start + size], start + size
    return b"", len(data) + 1
