"""The language on an EVM chain: each kind of input through a lake, and the mistakes that a declaration can have."""

import pytest

import sidx
from sidx.errors import PluginError, SettingsError
from sidx.evm import (
    ETHEREUM,
    GNOSIS,
    Address,
    Array,
    Bool,
    Bytes,
    Bytes32,
    Const,
    Contracts,
    Each,
    Ignored,
    Indexed,
    Lookup,
    Maybe,
    PerNetwork,
    Protocol,
    Repeated,
    Row,
    Seeds,
    Sequence,
    String,
    Uint8,
    Uint32,
    Uint256,
)
from sidx.language.validation import validate
from sidx.testing import decode, evm

OLD, NEW, EARLY, LATE, SEEDED, PROXY = map(evm.contract, ["old", "new", "early", "late", "seeded", "proxy"])
ALICE, BOB = evm.account("alice"), evm.account("bob")
CHECKSUMMED = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"  # An example of EIP-55.


class Vault(Row, table="bank_vaults"):
    vault = Address()
    label = Bytes()


class Move(Row, table="bank_moves", where="block_number > 0 AND amount != 13"):
    amount = Uint256()
    kind = String()
    unit = String(optional=True)
    label = Lookup(Vault.label, vault="address")
    made_with = Lookup(Vault.vault, transaction_hash="transaction_hash")
    place = String(sql="concat(address, transaction_hash, toString(log_index + block_number))")


class Deposit(Row, table="bank_deposits"):
    amount = Uint256()
    memo = String()
    sender = Address()
    wei = Uint256()


class Quote(Row, table="bank_quotes"):
    asked = Uint8()
    prices = Array(Uint256())
    is_fresh = Bool(optional=True)
    sender = Address()


class Audit(Row, table="bank_audits"):
    total = Uint256()
    parts = Array(Uint8())
    memo = String(optional=True)
    asked = Array(Uint8())


class Note(Row, table="bank_notes"):
    author = Address()
    list_hash = Bytes32()
    place = Uint32()
    count = Uint32()
    line = String()


factory = Contracts("factory", chains={31337: {"v1": [OLD], "v2": [NEW, CHECKSUMMED]}})
vault = Contracts("vault", chains={31337: {"v1": [SEEDED]}}, discovered_by=Vault.vault, versions=["v1", "v2"])
UNIT = PerNetwork(ethereum="ETH", chains={31337: "TEST"})
LINES = Each(Note.line, index=Note.place, count=Note.count)
bank = Protocol(
    "bank",
    parsers=[
        factory.event("Made", Vault.vault, Vault.label),
        vault.version("v1").event("Moved", Const(Uint8, 1), Move.amount, set={Move.kind: "gross", Move.unit: UNIT}),
        vault.version("v2").event("Moved", Const(Uint8, 1), Move.amount, set={Move.kind: "net"}),
        vault.call("deposit", Deposit.amount, Deposit.memo, caller=Deposit.sender, value=Deposit.wei),
        vault.invocation(
            "quote", Quote.asked, returns=Maybe([Each(Quote.prices), Quote.is_fresh]), caller=Quote.sender
        ),
        Sequence(
            vault.event("Audited", Audit.total),
            Repeated(vault.event("Part", Indexed(Audit.parts))),
            Maybe(vault.call("audit", Audit.memo)),
            Repeated(vault.invocation("quote", Audit.asked)),
        ),
        factory.event("Note", Indexed(Note.author), LINES, Indexed(Each(Bool), hash=Note.list_hash), anonymous=True),
    ],
    seeds=[Seeds(Vault.vault, Vault.label, chains={31337: [("0x" + SEEDED[2:].upper(), b"\xab")]})],
)


def moved(address, amount, flag=1):
    return evm.log(address, "Moved(uint8, uint256)", flag, amount)


def quote(asked, **options):
    options.setdefault("returns", ([asked, 2**256 - 1], True))
    return evm.call(EARLY, "quote(uint8) returns (uint256[], bool)", asked, **options)


DEPOSIT = evm.call(EARLY, "deposit(uint256,string)", 5, "rent").input
QUOTE = quote(9)
NOTE = "Note(address indexed, string[], bool[] indexed) anonymous"
CASES = {
    "made": [evm.log(OLD, "Made(address, bytes)", EARLY, b"\1\0"), moved(EARLY, 1)],
    "made by a later factory": [evm.log(CHECKSUMMED, "Made(address, bytes)", LATE, b"")],
    "moves": [moved(LATE, 2), moved(SEEDED, 3), moved(LATE, 13), moved(PROXY, 4)],
    "other constant": [moved(LATE, 2, flag=2)],
    "unknown log": [evm.log(LATE, "Other(address indexed, uint8)", BOB, 1), evm.raw_log(LATE)],
    "call": [evm.call(EARLY, DEPOSIT, value=2**200)],
    "call with a tag": [evm.call(EARLY, DEPOSIT + b"tag")],
    "call cut short": [evm.call(EARLY, DEPOSIT[:-1])],
    "failed call": [evm.call(EARLY, DEPOSIT, reverts=True)],
    "before Byzantium": [evm.call(EARLY, DEPOSIT)],
    "inner call": [evm.call(PROXY, inside=[evm.call(EARLY, DEPOSIT)])],
    "other functions": [evm.call(EARLY, DEPOSIT[:3]), evm.call(EARLY, "other()")],
    "invocations": [quote(1), evm.call(PROXY, inside=[quote(2, kind="staticcall"), quote(3, returns=None)])],
    "undone": [evm.call(PROXY), quote(4, reverts=True), evm.call(PROXY, inside=[quote(5)], reverts=True), quote(6)],
    "borrowed code": [evm.call(PROXY), quote(7, kind="delegatecall"), quote(8, kind="callcode")],
    "output with more": [evm.call(EARLY, QUOTE.input, returns=QUOTE.output + bytes(40))],
    "output cut short": [evm.call(EARLY, QUOTE.input, returns=QUOTE.output[:-32])],
    "sequence": [
        evm.call(EARLY, "audit(string)", "yearly"),
        evm.log(EARLY, "Audited(uint256)", 30),
        *(each for part in (10, 20) for each in (quote(part + 1), evm.log(EARLY, "Part(uint8 indexed)", part))),
    ],
    "anonymous": [evm.log(NEW, NOTE, BOB, ["a", "b" * 40], [True])],
    "beside an anonymous one": [evm.log(NEW, "Other(address indexed)", BOB), evm.raw_log(NEW, BOB, 1, data=b"odd")],
}


@pytest.fixture(scope="module")
def history():
    chain = evm.Chain(network="evm:31337")
    blocks = {case: chain.add(evm.transaction(*effects, sender=ALICE)) for case, effects in CASES.items()}
    [receipt] = blocks["before Byzantium"].replies["eth_getBlockReceipts"]
    receipt["root"] = receipt.pop("status").ljust(66, "0")
    return decode(bank, chain), blocks


@pytest.fixture(scope="module")
def found(history):
    decoded, blocks = history

    def by_case(table, *columns):
        rows = {case: [row for row in decoded[table] if row["block_number"] == blocks[case].number] for case in CASES}
        return {case: [tuple(map(row.get, columns)) for row in each] for case, each in rows.items() if each}

    return by_case


def test_a_row_has_the_position_under_the_chains_names(history):
    decoded, blocks = history
    row, block = decoded["bank_moves"][0], blocks["made"]
    [tx_hash] = block.tx_hashes
    assert row.pop("block_timestamp") == block.time
    position = {"block_number": 1000, "transaction_hash": tx_hash, "transaction_index": 0, "log_index": 1}
    own = {"amount": 1, "kind": "gross", "unit": "TEST", "label": "0x0100", "made_with": EARLY}
    assert row == position | {"address": EARLY, "version": "v1"} | own | {"place": f"{EARLY}{tx_hash}1001"}


def test_versions_come_from_factories_and_lookups_from_seeds_too(found):
    moves = found("bank_moves", "amount", "version", "kind", "label", "made_with")["moves"]
    assert moves == [(2, "v2", "net", "0x", None), (3, "v1", "gross", "0xab", None)]


def test_a_call_is_a_successful_transaction_and_may_carry_a_tag(found):
    assert found("bank_deposits", "amount", "memo", "sender", "wei") == {
        "call": [(5, "rent", ALICE, 2**200)],
        "call with a tag": [(5, "rent", ALICE, 0)],
    }


def test_an_invocation_is_a_call_at_any_depth_that_stood(found):
    most = 2**256 - 1
    assert found("bank_quotes", "log_index", "asked", "prices", "is_fresh", "sender") == {
        "invocations": [(0, 1, [1, most], True, ALICE), (2, 2, [2, most], True, PROXY), (3, 3, [], None, PROXY)],
        "undone": [(4, 6, [6, most], True, PROXY)],
        "output with more": [(0, 9, [9, most], True, ALICE)],
        "sequence": [(1, 11, [11, most], True, EARLY), (2, 21, [21, most], True, EARLY)],
    }


def test_a_sequence_is_of_one_transaction(found):
    assert found("bank_audits", "total", "parts", "memo", "asked") == {"sequence": [(30, [10, 20], "yearly", [11, 21])]}


def test_an_anonymous_event_with_a_hashed_topic(found):
    digest = f"0x{evm.keccak(evm.encode('bool', True)).hex()}"
    assert found("bank_notes", "author", "list_hash", "place", "count", "line") == {
        "anonymous": [(BOB, digest, 0, 2, "a"), (BOB, digest, 1, 2, "b" * 40)]
    }


def test_failures_show_their_bytes_as_hex(found):
    def text(data):
        return f"0x{data.hex()}"

    [constant], (other, _) = CASES["other constant"], CASES["unknown log"]
    assert found("decode_failures", "input", "reason", "topics", "data") == {
        "other constant": [("event", "wrong_shape", [text(constant.topics[0])], text(constant.data))],
        "unknown log": [
            ("event", "unknown_event", list(map(text, other.topics)), text(other.data)),
            ("event", "unknown_event", [], "0x"),
        ],
        "beside an anonymous one": [
            ("event", reason, list(map(text, log.topics)), text(log.data))
            for reason, log in zip(["unknown_event", "wrong_shape"], CASES["beside an anonymous one"], strict=True)
        ],
        "call cut short": [("call", "wrong_shape", [text(DEPOSIT[:4])], text(DEPOSIT[4:-1]))],
        "before Byzantium": [("call", "unknown_outcome", [text(DEPOSIT[:4])], text(DEPOSIT[4:]))],
        "output cut short": [("invocation", "wrong_shape", [text(QUOTE.input[:4])], text(QUOTE.input[4:]))],
    }


def test_the_shared_views_have_the_chains_columns(history):
    rows = history[0].query(
        "SELECT table, groupArray(name) FROM system.columns WHERE table NOT LIKE '\\\\_%' GROUP BY 1"
    )
    position = ["block_number", "block_timestamp", "transaction_hash", "transaction_index", "log_index", "address"]
    assert dict(rows)["oracle_prices"][:8] == ["protocol", *position, "asset"]
    assert dict(rows)["tokens"] == ["address", "symbol", "decimals", "name"]


def test_a_protocol_has_members_only_on_its_own_chain():
    anyone = Protocol("any", parsers=[Contracts("any", any_contract=True).ignore()])
    stellar = Protocol("any", parsers=[sidx.Contracts("any", any_contract=True).ignore()])
    networks = [ETHEREUM, "evm:5", sidx.PUBNET, "A private network"]
    assert list(map(anyone.has_members, networks)) == [True, True, False, False]
    assert list(map(stellar.has_members, networks)) == [False, False, True, True]
    assert (bank.networks, bank.has_members(GNOSIS)) == (["evm:31337"], False)


def test_what_settings_add_must_be_of_the_plugins_chain():
    strkey = sidx.contract_address("GAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAWHF", bytes(32), sidx.PUBNET)
    stellar = Protocol("any", parsers=[sidx.Contracts("vault").ignore()])
    for protocol, added, message in [
        (bank, {"contracts": [strkey]}, r"\[plugins.bank.vault\]: the plugin is for evm: expected an address"),
        (bank, {"wasm": ["11" * 32]}, "the plugin is for evm, which has no `wasm`"),
        (stellar, {"contracts": [ALICE]}, r"\[plugins.any.vault\]: the plugin is for stellar"),
    ]:
        with pytest.raises(SettingsError, match=message):
            protocol.extended({"vault": added})


class Odd(Row, table="bank_odd"):
    of_stellar = sidx.U32(optional=True)
    of_evm = Uint32(optional=True)
    text = String(optional=True)


class Taken(Row, table="bank_taken"):
    address = Address()


STELLAR = sidx.Contracts("stellar")
MISTAKES = {
    "expected a name alone": lambda: vault.event("Moved(uint256)", Move.amount),
    "expected an ABI type from sidx.evm, found Odd.of_stellar": lambda: vault.event("Odd", Odd.of_stellar),
    "expected a type of stellar": lambda: STELLAR.event("odd", Odd.of_evm),
    "expected the roles of one chain": lambda: Sequence(vault.event("Odd", Odd.of_evm), STELLAR.event("odd")),
    "an indexed string is only its hash": lambda: vault.event("Odd", Indexed(Odd.text)),
    "expected no `hash=`": lambda: vault.event("Odd", Indexed(Bool, hash=Note.list_hash)),
    "expected at most 3 indexed arguments, found 4": lambda: vault.event("Odd", *[Indexed(Bool)] * 4),
    "expected a column, an ABI type, a tuple or Each": lambda: vault.call("odd", Indexed(Bool)),
    "caller: expected address, found uint32": lambda: vault.call("odd", caller=Odd.of_evm),
    "expected no `data=` on evm": lambda: vault.event("Odd", data=Odd.of_evm),
    "expected no `anonymous=` on stellar": lambda: STELLAR.event("odd", anonymous=True),
    "on evm, found storage": lambda: vault.storage(Bool, Bool),
    "no `value=` on stellar": lambda: STELLAR.invocation("odd", value=1),
    "expected a tuple with a field": lambda: vault.event("Odd", ()),
    "expected a `size=` from 1": lambda: vault.event("Odd", Each(Bool, size=0)),
    "expected an integer that fits uint8": lambda: vault.event("Odd", Const(Uint8, 256)),
    "expected a name that sidx does not use, found Taken.address": lambda: factory.event("Odd", Taken.address),
    "capitals are its checksum": lambda: Contracts("typo", ethereum=[CHECKSUMMED[:-1] + "e"]).ignore(),
    "0x and 40 hex digits": lambda: Contracts("short", ethereum=[ALICE[:-1]]).ignore(),
    "expected a chain ID or one of ethereum": lambda: Contracts("far", first_block={"mainnet": 1}),
    "expected `first_block=` by network": lambda: Contracts("far", first_block=1),
    "found chain 1 by its name too": lambda: Contracts("twice", ethereum=[ALICE], chains={1: [BOB]}),
    "an invocation as the first plain step or in Repeated": lambda: Sequence(
        factory.event("Odd", Odd.of_evm), factory.invocation("odd", into=Odd)
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises((PluginError, ValueError), match=message):
        validate(Protocol("bank", parsers=[MISTAKES[message]()]))


def test_the_lakes_prefix_is_no_plugins_name():
    with pytest.raises(PluginError, match="a lower-case name that sidx does not use"):
        validate(Protocol("evm", parsers=[factory.event("Odd", into=Ignored)]))
