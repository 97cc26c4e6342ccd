"""Reading a contract's spec from its WASM file."""

import random
from collections import Counter

import pytest
from stellar_sdk import xdr

from sidx_decoders.errors import WireError
from sidx_decoders.wasm_spec import spec_entries
from tests.support.random_xdr import FUZZ_SCALE, RandomXdr, damaged, word
from tests.support.wasm import HEADER, custom_section, event_spec, struct_spec, wasm_with_spec

TRANSFER = event_spec(
    "Transfer", ["transfer"], {"from": "address"}, {"amount": "i128", "route": "Route"}, doc="x" * 200
)
ROUTE = struct_spec("Route", {"pool": "address"})


def with_spec_bytes(content):
    return HEADER + custom_section(b"contractspecv0", content)


def deeply_nested_spec():
    return with_spec_bytes(ROUTE.to_xdr_bytes()[:-4] + word(xdr.SCSpecType.SC_SPEC_TYPE_OPTION) * 5000 + word(1))


def test_entries_come_back_in_order():
    assert spec_entries(wasm_with_spec(TRANSFER, ROUTE)) == [TRANSFER, ROUTE]


def test_a_wasm_without_a_spec_has_no_entries():
    assert spec_entries(HEADER + custom_section(b"name", b"token")) == []


@pytest.mark.parametrize("content", [b"", b"\0as", b"(module)", b"\x7fELF\2\1\1\0"])
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(WireError, match="not a WASM file"):
        spec_entries(content)


DAMAGED = {
    "version": b"\0asm\2\0\0\0",
    "cut short": wasm_with_spec(TRANSFER)[:-1],
    "endless size": HEADER + b"\0" + b"\xff" * 20,
    "half an entry": with_spec_bytes(TRANSFER.to_xdr_bytes()[:-4]),
    "unknown kind": with_spec_bytes(word(99)),
    "too deep": deeply_nested_spec(),
}


@pytest.mark.parametrize("case", DAMAGED)
def test_a_damaged_file_is_refused(case):
    with pytest.raises(WireError, match="damaged"):
        spec_entries(DAMAGED[case])


def test_generated_specs_are_read_and_damaged_ones_raise_nothing_but_wire_errors():
    outcomes = Counter()
    for seed in range(60 * FUZZ_SCALE):
        rng = random.Random(seed)
        entries = [RandomXdr(rng).make(xdr.SCSpecEntry) for _ in range(3)]
        wasm = wasm_with_spec(*entries)
        assert spec_entries(wasm) == entries
        for _ in range(30):
            try:
                found = spec_entries(damaged(wasm, rng))
            except WireError:
                outcomes["refused"] += 1
            else:
                outcomes["read"] += 1
                assert spec_entries(wasm_with_spec(*found)) == found
    assert min(outcomes["refused"], outcomes["read"]) > 100
