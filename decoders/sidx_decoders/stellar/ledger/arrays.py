"""Makes a column's Arrow array of what the kernels wrote, by the column's kind.

Arrays are made from buffers throughout, because `pa.array` imports pandas.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.ledger import names
from sidx_decoders.stellar.ledger.keys import KEY_SIZE, TEXT_SIZE, strkeys
from sidx_decoders.stellar.ledger.tables import Kind
from sidx_decoders.stellar.wasm_sections import spec_xdr

_CHOICES = {
    Kind.DURABILITY: ["temporary", "persistent"],
    Kind.VENUE: ["order_book", "pool"],
    Kind.MEMO_TYPE: ["none", "text", "id", "hash", "return"],
}
_Names = Callable[[list[Any]], list[bytes]]


def _each(name: Callable[[Any], str]) -> _Names:
    return lambda values: [name(value).encode("ascii") for value in values]


_NAMES: Mapping[Kind, _Names] = {
    Kind.RESULT: _each(names.result),
    Kind.OPERATION_TYPE: _each(names.operation_type),
    Kind.CONTRACT: names.contracts,
    Kind.CALLER: names.contracts,
    Kind.ERROR: _each(names.error),
    Kind.HEX: _each(bytes.hex),
}


def number_array(values: NDArray[np.uint32], kind: Kind) -> pa.Array:
    if kind is Kind.TIME:
        return _from_buffers(pa.timestamp("s", "UTC"), len(values), values.astype(np.int64))
    if kind is Kind.FLAG:
        return _flags(values != 0)
    numbers = _from_buffers(pa.uint32(), len(values), values)
    if kind in _CHOICES:
        return _strings(_CHOICES[kind]).take(numbers)
    return _named(numbers, _NAMES[kind]) if kind in _NAMES else numbers


def span_array(offsets: NDArray[np.uint32], heap: NDArray[np.uint8], kind: Kind) -> pa.Array:
    count = len(offsets) - 1
    values = _from_buffers(pa.binary(), count, offsets, heap)
    match kind:
        case Kind.HASH:
            return _from_buffers(pa.binary(32), count, heap)
        case Kind.AMOUNT:
            amounts = np.zeros(count, np.int64)
            amounts[offsets[1:] != offsets[:-1]] = heap.view(">i8")
            return _null_if_empty(offsets, _from_buffers(pa.int64(), count, amounts))
        case Kind.ACCOUNT | Kind.POOL:
            keys = values.dictionary_encode()
            texts = _addresses(keys.dictionary, strkey.ACCOUNT if kind is Kind.ACCOUNT else strkey.POOL)
            return _null_if_empty(offsets, pa.DictionaryArray.from_arrays(keys.indices, texts, safe=False))
        case Kind.CALLER | Kind.ERROR | Kind.HEX:
            return _null_if_empty(offsets, _named(values, _NAMES[kind]))
        case Kind.SPEC:
            return _joined(pa.binary(), [spec_xdr(wasm) for wasm in values.to_pylist()])
    return _named(values, _NAMES[kind]) if kind in _NAMES else values


def asset_arrays(offsets: NDArray[np.uint32], heap: NDArray[np.uint8], passphrase: str) -> tuple[pa.Array, pa.Array]:
    """The assets' names, and their tokens."""
    assets = _from_buffers(pa.binary(), len(offsets) - 1, offsets, heap).dictionary_encode()
    return _named(assets, names.assets), _named(assets, partial(names.tokens, passphrase))


def lists_of(items: pa.Array, sizes: NDArray[np.uint32]) -> pa.Array:
    return pa.ListArray.from_arrays(_from_buffers(pa.int32(), len(sizes) + 1, _offsets(sizes)), items)


def null_unless(present: pa.Array, values: pa.Array) -> pa.Array:
    return pa.Array.from_buffers(values.type, len(values), [present.buffers()[1], *values.buffers()[1:]])


def _null_if_empty(offsets: NDArray[np.uint32], values: pa.Array) -> pa.Array:
    if (present := offsets[1:] != offsets[:-1]).all():
        return values
    is_encoded = pa.types.is_dictionary(values.type)
    return null_unless(_flags(present), values.dictionary.take(values.indices) if is_encoded else values)


def _addresses(keys: pa.Array, kind: strkey.AddressKind) -> pa.Array:
    _, ends, data = keys.buffers()
    offsets = np.frombuffer(ends, np.int32, len(keys) + 1)
    text = strkeys(np.frombuffer(data, np.uint8, offsets[-1]).copy(), kind)
    return _from_buffers(pa.string(), len(keys), offsets // KEY_SIZE * TEXT_SIZE, text)


def _named(values: pa.Array, name: _Names) -> pa.Array:
    encoded = values.dictionary_encode()
    # Two values may have one name, and ClickHouse refuses a dictionary with repeats.
    texts = _joined(pa.string(), name(encoded.dictionary.to_pylist())).dictionary_encode()
    is_unique = len(texts.dictionary) == len(texts)
    indices = encoded.indices if is_unique else texts.indices.take(encoded.indices)
    return pa.DictionaryArray.from_arrays(indices, texts.dictionary, safe=False)


def _flags(values: NDArray[np.bool_]) -> pa.Array:
    return _from_buffers(pa.bool_(), len(values), np.packbits(values, bitorder="little"))


def _strings(texts: list[str]) -> pa.Array:
    return _joined(pa.string(), [text.encode("ascii") for text in texts])


def _joined(type_: pa.DataType, values: list[bytes]) -> pa.Array:
    offsets = _offsets(np.array([*map(len, values)], np.uint32))
    return _from_buffers(type_, len(values), offsets, np.frombuffer(b"".join(values), np.uint8))


def _offsets(sizes: NDArray[np.uint32]) -> NDArray[np.int32]:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def _from_buffers(type_: pa.DataType, count: int, *parts: NDArray[Any]) -> pa.Array:
    return pa.Array.from_buffers(type_, count, [None, *map(pa.py_buffer, parts)])
