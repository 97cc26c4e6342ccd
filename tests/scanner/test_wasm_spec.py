"""Reading a contract's spec from its WASM file."""

import base64
import hashlib
import json
import random
from collections import Counter

import pytest
from stellar_sdk import xdr

from sidx_decoders.errors import WireError
from sidx_decoders.stellar.wasm_spec import read_interface
from tests.support.random_xdr import FUZZ_SCALE, RandomXdr, damaged, word
from tests.support.wasm import HEADER, custom_section, event_spec, struct_spec, wasm_with_spec

TRANSFER = event_spec(
    "Transfer", ["transfer"], {"from": "address"}, {"amount": "i128", "route": "Route"}, doc="x" * 200
)
ROUTE = struct_spec("Route", {"pool": "address"})


def spec_entries(content):
    return read_interface(content).entries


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


def cli_json(entry):
    return entry.to_json().replace('"type"', '"type_"')


STREAM = TRANSFER.to_xdr_bytes() + ROUTE.to_xdr_bytes()
SAVED = {
    "the CLI's JSON": f"[{cli_json(TRANSFER)},{cli_json(ROUTE)}]\n".encode(),
    "stellar-sdk's JSON": json.dumps([TRANSFER.to_json_dict(), ROUTE.to_json_dict()], indent=2).encode(),
    "an entry to a line, from Notepad": f"{cli_json(TRANSFER)}\r\n{cli_json(ROUTE)}\r\n".encode("utf-8-sig"),
    "a list of base64": json.dumps([TRANSFER.to_xdr(), ROUTE.to_xdr()]).encode(),
    "base64 of each entry": f"{TRANSFER.to_xdr()}\n{ROUTE.to_xdr()}\n".encode(),
    "base64": base64.b64encode(STREAM) + b"\n",
    "XDR": STREAM,
    "a WASM in wrapped base64": base64.encodebytes(wasm_with_spec(TRANSFER, ROUTE)),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_saved_form_of_an_interface_is_read(form):
    assert spec_entries(SAVED[form]) == [TRANSFER, ROUTE]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'#[soroban_sdk::contractclient(name = "Client")]\npub trait Contract {}', "as Rust.*--output json"),
        (b'[{"sc_meta_v0": {"key": "rsver", "val": "1"}}]', "entry 1 is not of a contract's interface"),
        (b'[{"event_v0": {"doc": ""}}]', "'lib' is missing"),
        (b'["AAAA"]', "entry 1 is not"),
        (b"[3]", "entry 1 is not"),
        (SAVED["the CLI's JSON"][:-9], "not valid JSON"),
        ("[]".encode("utf-16"), "not UTF-8"),
        (STREAM[:-2], "the XDR is damaged"),
    ],
    ids=range(8),
)
def test_a_file_that_holds_no_interface_is_refused_with_the_cause(content, cause):
    with pytest.raises(WireError, match=cause):
        read_interface(content)


def test_the_sdks_that_sort_a_vec_event_are_known():
    sorting = ["23.0.0-rc.2.2", "23.0.0", "23.0.3", "23.1.1", "23.2.1", "23.3.0", "23.4.0", "25.0.0-rc.1"]
    others = ["23.4.1", "23.5.3", "23.10.0", "25.0.0-rc.2", "25.0.0", "25.3.1", "26.0.0-rc.1", "28.0.0"]
    assert [
        sdk for sdk in [*sorting, *others, None] if read_interface(wasm_with_spec(sdk=sdk)).sorts_vec_fields
    ] == sorting
    assert read_interface(STREAM).sorts_vec_fields is None


MINT = event_spec("Mint", ["mint"], {"to": "address"}, {"amount": "i128"})
MINT_MARK = b"SpEcV1" + hashlib.sha256(MINT.to_xdr_bytes()).digest()[:8]


@pytest.mark.parametrize(
    ("build", "emitted"),
    [
        ({"data": b"routetransferamount"}, [TRANSFER]),
        ({"data": b"transferamount"}, []),
        ({"data": b"amount\x0e\xf9\xec\xca"}, [MINT]),
        ({"data": b"amount", "code": b"\x42\x8e\xf2\xb3\xd7\x0c"}, [MINT]),
        ({"data": b"routetransferamount" + MINT_MARK, "rssdk_spec_shaking": "2"}, [MINT]),
        ({"data": b"mintamount", "rssdk_spec_shaking": "2"}, [MINT]),
        ({"data": b"another language", "sdk": None}, [TRANSFER, MINT]),
        ({}, [TRANSFER, MINT]),
    ],
)
def test_an_event_is_emitted_only_by_code_that_holds_its_names(build, emitted):
    interface = read_interface(wasm_with_spec(TRANSFER, MINT, **{"sdk": "25.3.1"} | build))
    assert [entry for entry in interface.entries if interface.may_emit(entry.event_v0)] == emitted
